package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/supervisor/daemon"
)

const (
	socketName = "control.sock"
	// maxPath is the longest socket path that every system takes.
	maxPath = 100
	// transferTimeout bounds reading a request and writing a response, not the work between.
	transferTimeout = time.Minute
)

// Listen serves d's control socket until stop is called. That cancels the calls
// under way and waits for them.
func Listen(d *daemon.Daemon) (stop func(), err error) {
	listener, err := listen(d.Data())
	if err != nil {
		return nil, fmt.Errorf("open the control socket in %s: %w", d.Data(), err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		for ctx.Err() == nil {
			conn, err := listener.AcceptUnix()
			if err != nil {
				time.Sleep(10 * time.Millisecond) // out of descriptors, or closed
				continue
			}
			serving.Go(func() { serve(ctx, conn, d) })
		}
	})
	return func() {
		cancel()
		os.Remove(filepath.Join(d.Data(), socketName))
		listener.Close()
		serving.Wait()
	}, nil
}

// listen replaces the socket of a supervisor that was killed. The caller has the lock.
func listen(data string) (*net.UnixListener, error) {
	path := filepath.Join(data, socketName)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	address, release, err := socketAddress(data)
	if err != nil {
		return nil, err
	}
	defer release()
	listener, err := net.ListenUnix("unix", address)
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	if err := os.Chmod(path, 0o600); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

// socketAddress names the socket briefly enough for the kernel, until release.
func socketAddress(data string) (address *net.UnixAddr, release func(), err error) {
	release = func() {}
	if len(filepath.Join(data, socketName)) > maxPath {
		if data, release, err = shortcut(data); err != nil {
			return nil, nil, err
		}
	}
	return &net.UnixAddr{Net: "unix", Name: filepath.Join(data, socketName)}, release, nil
}

func serve(ctx context.Context, conn *net.UnixConn, d *daemon.Daemon) {
	defer conn.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	_ = conn.SetDeadline(time.Now().Add(transferTimeout))
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now().Add(time.Second)) })()

	var body []byte
	r, uid, err := receive(conn)
	if err == nil {
		_ = conn.SetDeadline(time.Time{})
		go func() {
			_, _ = io.Copy(io.Discard, conn)
			cancel()
		}()
		body, err = answer(ctx, d, r, uid)
		if err != nil && ctx.Err() != nil {
			err = errInterrupted
		}
		_ = conn.SetWriteDeadline(time.Now().Add(transferTimeout))
	}
	_ = send(conn, respond(body, err)) // the client reports a lost response
}

// receive reads nothing from a caller who is not allowed.
func receive(conn *net.UnixConn) (r request, uid int, err error) {
	caller, err := peerOf(conn)
	if err != nil {
		return r, 0, fmt.Errorf("identify the caller: %w", err)
	}
	if err := caller.allowed(os.Geteuid()); err != nil {
		return r, 0, err
	}
	if err := json.NewDecoder(io.LimitReader(conn, MaxMessage)).Decode(&r); err != nil {
		return r, 0, fmt.Errorf("the request is not JSON of at most %d MiB", MaxMessage>>20)
	}
	return r, caller.uid, nil
}

func send[T request | response](conn net.Conn, message T) error {
	encoder := json.NewEncoder(conn)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(message)
}
