// Package porttest reserves loopback ports for servers that a test starts later, or more
// than once.
package porttest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// Linux and macOS choose ports from 32768 up, for a connection or a listener on port 0.
// They may give such a port to any process while its server is not running. Those from
// 28000 up are left to tests that need a fixed port.
const (
	first = 20000
	count = 28000 - first
)

// Port returns a free TCP port that no other test gets until t ends.
func Port(t testing.TB) int {
	t.Helper()
	var err error
	for range 100 {
		port := first + rand.IntN(count)
		if err = reserve(t, port); err == nil {
			return port
		}
	}
	t.Fatalf("found no free port on loopback: %v", err)
	return 0
}

// Address is [Port] with the loopback host before it.
func Address(t testing.TB) string {
	t.Helper()
	return address(Port(t))
}

func address(port int) string { return fmt.Sprint("127.0.0.1:", port) }

// reserve holds the UDP port of the same number, as a lock that tests in other processes
// see and that leaves the TCP port free.
func reserve(t testing.TB, port int) error {
	lock, err := net.ListenPacket("udp", address(port))
	if err != nil {
		return err
	}
	t.Cleanup(func() { _ = lock.Close() })
	probe, err := net.Listen("tcp", address(port))
	if err != nil {
		return err
	}
	return probe.Close()
}
