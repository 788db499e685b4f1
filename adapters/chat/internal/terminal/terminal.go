// Package terminal is the chat with whoever started the fleet: a line in, a reply out.
//
// A reply cannot move the cursor or hide text. A line that was read but not yet logged
// is lost if the agent is killed, because a pipe cannot be read twice.
package terminal

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/service"
	"github.com/bulkhead/bulkhead/internal/terminal"
)

const (
	// user is the id of the one user and the one room.
	user = "user"
	// maxLine is the longest message, in bytes.
	maxLine = 1 << 20
)

var onlyID = service.ID{
	Pattern: regexp.MustCompile(`^` + user + `$`),
	About:   "needed: the terminal has one user and one room, always heard, so remove the key",
}

// Kind describes the terminal.
var Kind = service.Kind{
	Name: "terminal",
	User: onlyID,
	Room: onlyID,
	Complete: func(config *service.Config) error {
		config.Roster = service.Roster{Users: []string{user}, Rooms: []string{user}}
		return nil
	},
	Split: func(_ service.Config, text string) []string {
		if strings.TrimSpace(text) == "" {
			return nil
		}
		return []string{text}
	},
	Open: open,
}

type console struct {
	queue *service.Queue
	// input starts reading, and returns a context that ends with the input.
	input func() context.Context

	mu  sync.Mutex
	out io.Writer
}

func open(ctx context.Context, _ service.Config, surface adapters.Surface) service.Service {
	c := &console{queue: service.NewQueue(), out: surface.TerminalOut}
	c.input = sync.OnceValue(func() context.Context {
		input, end := context.WithCancelCause(ctx)
		go func() {
			c.read(input, surface.TerminalIn)
			end(io.EOF) // a pipe that failed is as finished as one that was closed
		}()
		return input
	})
	return c
}

func (c *console) Fetch(ctx context.Context, from service.Position) (service.Page, error) {
	return c.queue.Fetch(ctx, c.input(), from)
}

func (c *console) read(ctx context.Context, in io.Reader) {
	lines := bufio.NewReader(in)
	// The decoder waits for three bytes, so a typed "y" must not pass through it.
	if first, err := lines.Peek(1); err == nil && first[0] >= 0xEF {
		lines = bufio.NewReader(transform.NewReader(lines, unicode.BOMOverride(transform.Nop)))
	}
	for ctx.Err() == nil {
		line, err := readLine(lines)
		if len(line) > maxLine {
			_ = c.print(fmt.Sprintf("That line was not read: a message holds at most %d bytes. Send it in parts.", maxLine))
		} else if line != "" {
			c.queue.Add(ctx, service.Message{Event: adapters.Event{Text: line, Sender: user, Room: user, Conversation: user, Direct: true}})
		}
		if err != nil {
			return
		}
	}
}

// readLine consumes a whole line, but keeps little more than maxLine of it.
func readLine(lines *bufio.Reader) (string, error) {
	var line []byte
	for {
		piece, more, err := lines.ReadLine()
		if len(line) <= maxLine {
			line = append(line, piece...)
		}
		if !more {
			return string(line), err
		}
	}
}

func (c *console) Send(_ context.Context, reply adapters.Reply) error { return c.print(reply.Text) }

func (c *console) print(text string) error {
	text = strings.TrimRight(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := io.WriteString(c.out, terminal.Visible(text)+"\n\n")
	return err
}

func (*console) Probe(context.Context) error { return nil }
