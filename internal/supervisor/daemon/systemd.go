package daemon

import (
	"context"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
)

// notify does nothing outside systemd. Under it, systemd itself reports a missed notice.
func notify(state string) { _, _ = systemd.SdNotify(false, state) }

func notifyReady()     { notify(systemd.SdNotifyReady) }
func notifyStopping()  { notify(systemd.SdNotifyStopping) }
func notifyReloading() { notify(systemd.SdNotifyReloading + "\n" + systemd.SdNotifyMonotonicUsec()) }

// feedWatchdog vouches for the supervisor and its bus. It does not wait for agents,
// which are restarted one by one.
func (d *Daemon) feedWatchdog(ctx context.Context) {
	period, err := systemd.SdWatchdogEnabled(false)
	if err != nil {
		d.log.Warn().Err(err).Msg("systemd's watchdog settings are unreadable")
	}
	if period == 0 {
		return
	}
	ticker := time.NewTicker(period / 3)
	defer ticker.Stop()
	for {
		if d.responsive(ctx, period) {
			notify(systemd.SdNotifyWatchdog)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// responsive never returns if one of the locks that every command needs is stuck.
func (d *Daemon) responsive(ctx context.Context, patience time.Duration) bool {
	for _, a := range d.all() {
		a.now()
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return d.bus.Ping(ctx) == nil
}
