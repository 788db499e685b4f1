package daemon

import (
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/terminal"
)

// console relays the supervisor's input and output to a terminal agent through two
// pipes, which outlive any one process.
type console struct {
	in, out           *os.File
	agentIn, agentOut *os.File
	feed, replies     *os.File
	fail              func(error)

	relaying   sync.Once
	inputEnded atomic.Bool
	drained    chan struct{}
}

func newConsole(in, out *os.File, fail func(error)) (c *console, err error) {
	c = &console{in: in, out: out, fail: fail, drained: make(chan struct{})}
	if c.agentIn, c.feed, err = os.Pipe(); err != nil {
		return nil, err
	}
	if c.replies, c.agentOut, err = os.Pipe(); err != nil {
		return nil, err
	}
	go c.relayOutput()
	return c, nil
}

// attach returns the agent's ends. Input is not read before an agent wants it.
func (c *console) attach() (in, out *os.File) {
	c.relaying.Do(func() {
		go func() {
			_, _ = io.Copy(c.feed, c.in) // input that cannot be read has ended
			c.inputEnded.Store(true)
			c.feed.Close()
		}()
	})
	return c.agentIn, c.agentOut
}

func (c *console) relayOutput() {
	defer close(c.drained)
	copyText := io.Copy
	if isTerminal(c.out) {
		copyText = copyVisible
	}
	if _, err := copyText(c.out, c.replies); err != nil {
		c.fail(fmt.Errorf("write the replies: %w", err))
	}
	// From now on a reply fails, and is not recorded as sent.
	c.replies.Close()
}

// drain returns once all that the agents wrote has been passed on. None may be running.
func (c *console) drain() {
	c.agentOut.Close()
	<-c.drained
	c.agentIn.Close()
	c.feed.Close()
}

// shared reports whether a chat is on the same screen as the log.
func (c *console) shared(log *os.File, s *setup) bool {
	return isTerminal(log) && slices.ContainsFunc(s.Agents, func(a *fleet.Agent) bool { return a.PinKind == adapters.PinTerminal })
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// copyVisible copies text so that none of it can drive a terminal. It holds back
// only a character that has not wholly arrived.
func copyVisible(to io.Writer, from io.Reader) (written int64, err error) {
	buffer := make([]byte, 32<<10)
	for held := 0; ; {
		n, readErr := from.Read(buffer[held:])
		text := buffer[:held+n]
		whole := len(text)
		if readErr == nil {
			whole -= unfinished(text)
		}
		n, err := io.WriteString(to, terminal.Visible(string(text[:whole])))
		written += int64(n)
		if err != nil || readErr == io.EOF {
			return written, err
		}
		if readErr != nil {
			return written, readErr
		}
		held = copy(buffer, text[whole:])
	}
}

// unfinished counts the bytes at the end of text that begin a character.
func unfinished(text []byte) int {
	for n := 1; n < utf8.UTFMax && n <= len(text); n++ {
		if tail := text[len(text)-n:]; !utf8.FullRune(tail) {
			return n
		}
	}
	return 0
}
