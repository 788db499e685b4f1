// Package calls breaks each ban. It is parsed and never built.
package calls

import (
	"net"
	"net/http"
	system "os"
	_ "plugin"
	. "strings"
	"syscall"
)

//go:linkname fork syscall.forkExec
func fork()

var _ = []any{system.StartProcess, system.Getenv, syscall.RawSyscall6, http.Get, http.Transport{}, net.DialTCP, net.Listen, Cut}
