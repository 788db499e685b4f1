package cluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	leaseName   = "lease"
	leaseLife   = 30 * time.Second
	leasePeriod = 5 * time.Second
	// leavePatience is how long a supervisor that is stopping tries to give up its lease.
	leavePatience = 2 * time.Second
)

// lease keeps a second supervisor from taking a share of this host's messages.
type lease struct {
	bucket   jetstream.KeyValue
	holder   []byte
	revision uint64
}

// holderOf names a data directory on this machine. The directory's lock admits one
// process, so a supervisor that finds its own name on the lease need not wait.
func holderOf(data string) []byte {
	machine, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // tells cloned machines apart, on Linux
	return fmt.Appendf(nil, "%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", machine, boot, data)))
}

func takeLease(ctx context.Context, streams jetstream.JetStream, holder []byte) (*lease, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	bucket, err := streams.KeyValue(ctx, leaseName)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		bucket, err = streams.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: leaseName, TTL: leaseLife, Replicas: replicas})
	}
	if err != nil {
		return nil, fmt.Errorf("open the lease: %w", err)
	}
	l := &lease{bucket: bucket, holder: holder}
	switch entry, err := bucket.Get(ctx, leaseName); {
	case errors.Is(err, jetstream.ErrKeyNotFound):
		l.revision, err = bucket.Create(ctx, leaseName, holder)
		return l, err
	case err != nil:
		return nil, fmt.Errorf("read the lease: %w", err)
	case string(entry.Value()) != string(holder):
		return nil, Twice
	default:
		l.revision = entry.Revision()
		return l, l.renew(ctx)
	}
}

func (l *lease) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	revision, err := l.bucket.Update(ctx, leaseName, l.holder, l.revision)
	if err != nil {
		return fmt.Errorf("renew the lease: %w", err)
	}
	l.revision = revision
	return nil
}

// keep returns when the lease may have been lost.
func (l *lease) keep(ctx context.Context) error {
	for pause(ctx, leasePeriod) {
		if err := l.renew(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (l *lease) leave() {
	ctx, cancel := context.WithTimeout(context.Background(), leavePatience)
	defer cancel()
	_ = l.bucket.Delete(ctx, leaseName, jetstream.LastRevision(l.revision)) // or else it runs out
}

// pause reports whether ctx outlasted it.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}
