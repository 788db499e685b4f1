package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// ErrLocked means that another process has the data directory. If no supervisor
// answers there, it is starting, stopping or only a command, so callers try again.
var ErrLocked = errors.New("another supervisor, or a command, is using the data directory")

// lockPatience is how long a supervisor waits for a command to give up the directory.
const lockPatience = 3 * time.Second

// lock takes the data directory, which it creates, until unlock or this process's end.
func lock(data string) (unlock func(), err error) {
	if err := os.MkdirAll(data, 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory: %w; set `data` in the fleet file to a place that you can write to", err)
	}
	file, err := openLock(data)
	if err != nil {
		return nil, fmt.Errorf("lock the data directory: %w; run this as the directory's owner", err)
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("%w %s; see it with `supervisor status`, or give this fleet a `data` of its own", ErrLocked, data)
		}
		return nil, fmt.Errorf("lock %s: %w", file.Name(), err)
	}
	return func() { file.Close() }, nil
}

// openLock changes the owner only of a file that it has just made, so a link planted
// by the directory's owner gains nothing from root.
func openLock(data string) (*os.File, error) {
	path := filepath.Join(data, "lock")
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return os.OpenFile(path, os.O_RDWR|syscall.O_NOFOLLOW, 0)
	}
	if err != nil {
		return nil, err
	}
	if err := handBack(file, data); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func awaitLock(ctx context.Context, data string) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	for {
		if unlock, err = lock(data); !errors.Is(err, ErrLocked) {
			return unlock, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(10 * time.Millisecond):
		}
	}
}
