package hub

import (
	"fmt"
	"sync"
)

// logger implements the server's Logger. The server's own would end the process
// on a fatal error.
type logger struct {
	trouble func(line string)

	mu    sync.Mutex
	cause error
}

func (l *logger) Fatalf(format string, args ...any) {
	l.mu.Lock()
	l.cause = fmt.Errorf(format, args...)
	l.mu.Unlock()
	l.Errorf(format, args...)
}

func (l *logger) fatal() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cause
}

func (l *logger) Errorf(format string, args ...any) { l.trouble(fmt.Sprintf(format, args...)) }
func (l *logger) Warnf(format string, args ...any)  { l.Errorf(format, args...) }
func (*logger) Noticef(string, ...any)              {}
func (*logger) Debugf(string, ...any)               {}
func (*logger) Tracef(string, ...any)               {}
