package daemon

import (
	"context"
	"fmt"
)

// Action is something that the operator does to one agent.
type Action string

// The actions.
const (
	// Start starts an agent that is stopped, or tries at once one that is down.
	Start Action = "start"
	// Stop lasts until Start or the supervisor's next run. Messages wait on the bus.
	Stop    Action = "stop"
	Restart Action = "restart"
	// AcceptLog forgets the kept hash of the agent's log, and restarts it if it runs.
	AcceptLog Action = "accept-log"
)

// Act carries out action, and waits until the agent is up if that is the aim.
func (d *Daemon) Act(ctx context.Context, name string, action Action) error {
	started, err := d.act(name, action)
	if err != nil || len(down(ctx, started)) == 0 {
		return err
	}
	now, _ := started[0].now()
	return fmt.Errorf("%s is %s: %s", name, now.state, now.reason)
}

// act returns the agent if it has been started.
func (d *Daemon) act(name string, action Action) ([]*agent, error) {
	d.changing.Lock()
	defer d.changing.Unlock()
	a, err := d.find(name)
	if err != nil {
		return nil, err
	}
	if d.closed || d.bus == nil && action != AcceptLog {
		return nil, ErrNotRunning
	}
	one := []*agent{a}
	switch now, _ := a.now(); action {
	case Stop:
		stopAll(one, fmt.Sprintf("the operator stopped it; use `supervisor start %s`", name))
		one = nil
	case Start:
		if now.state == Backoff || now.state == Failed {
			stopAll(one, "it is restarting")
		}
	case Restart:
		stopAll(one, "it is restarting")
	case AcceptLog:
		one = running(one)
		stopAll(one, "it is restarting")
		err = d.heads.forget(name)
	default:
		return nil, fmt.Errorf("the action %q is unknown; restart the supervisor if it has been upgraded", action)
	}
	d.log.Info().Str("agent", name).Str("action", string(action)).Msg("the operator's order was taken")
	startAll(one)
	return one, err
}
