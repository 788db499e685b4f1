package episodes

import (
	"fmt"
	"iter"
	"os"
	"sync"
	"time"
)

// Log is an episode log that is open for appending. It is safe for concurrent use.
type Log struct {
	dir      *os.Root
	fragment string
	now      func() time.Time

	mu      sync.Mutex // guards head and waiting
	head    Position
	waiting *group

	writing sync.Mutex // held for a whole commit; guards out
	out     writer

	tidying sync.Mutex
}

// group is the appends that share one write and one sync.
type group struct {
	records [][]Record
	bodies  [][]byte
	done    chan struct{}
	err     error
}

// Open opens the log in dir, which must stay open as long as the log does. Whatever
// follows the last finished append is moved to a file that [Log.Fragment] names.
// Only the end of the log is read.
func Open(dir *os.Root) (*Log, error) {
	t, err := findTail(dir)
	if err != nil {
		return nil, fmt.Errorf("open the episode log: %w", err)
	}
	l := &Log{dir: dir, now: time.Now, head: t.head, out: writer{dir: dir}}
	if t.torn > 0 {
		if l.fragment, err = t.setAside(dir); err != nil {
			return nil, fmt.Errorf("set aside the torn end of %s: %w", t.day, err)
		}
	}
	if err := l.out.resume(t); err != nil {
		return nil, fmt.Errorf("open the episode log: %w", err)
	}
	return l, nil
}

// Append adds the entries, next to each other, and returns once they are on disk.
// Concurrent calls share a sync. After an error none of the entries is in the log,
// and Append may be called again.
func (l *Log) Append(entries ...Entry) ([]Record, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	records, bodies := make([]Record, len(entries)), make([][]byte, len(entries))
	for i, e := range entries {
		var err error
		if bodies[i], err = encodeBody(e); err != nil {
			return nil, err
		}
		records[i].Entry = e
	}
	g, leads := l.join(records, bodies)
	if leads {
		g.err = l.commit(g)
		close(g.done)
	}
	if <-g.done; g.err != nil {
		return nil, fmt.Errorf("append to the episode log: %w", g.err)
	}
	return records, nil
}

// join adds an append to the group that waits for the disk. Its first member leads it.
func (l *Log) join(records []Record, bodies [][]byte) (g *group, leads bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if leads = l.waiting == nil; leads {
		l.waiting = &group{done: make(chan struct{})}
	}
	g = l.waiting
	g.records = append(g.records, records)
	g.bodies = append(g.bodies, bodies...)
	return g, leads
}

func (l *Log) commit(g *group) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	l.waiting = nil
	head := l.head
	l.mu.Unlock()

	now := l.now().UTC()
	if err := l.out.prepare(dayOf(now)); err != nil {
		return err
	}
	lines, head := g.chain(head, now, &l.out)
	if err := l.out.write(lines); err != nil {
		return err
	}
	l.mu.Lock()
	l.head = head
	l.mu.Unlock()
	return nil
}

// chain fills in the group's records, and returns their lines and the new head.
func (g *group) chain(head Position, now time.Time, out *writer) ([]byte, Position) {
	lines, bodies, at := out.spare[:0], g.bodies, now.Format(time.RFC3339Nano)
	for _, records := range g.records {
		for i := range records {
			from := len(lines)
			lines = appendLine(lines, head, at, i < len(records)-1, bodies[0])
			bodies = bodies[1:]
			after := Position{Seq: head.Seq + 1, Hash: hashOf(lines[from:]), File: out.day, Offset: out.size + int64(len(lines))}
			records[i].At, records[i].Before, records[i].After = now, head, after
			head = after
		}
	}
	return lines, head
}

// Head returns the position after the newest durable record.
func (l *Log) Head() Position {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.head
}

func (l *Log) view() View { return View{dir: l.dir, head: l.Head()} }

// Read yields the records after a position, up to the head at the time of the call,
// and checks the chain as it goes. An error, such as [ErrPosition] or [ErrDamaged],
// is the last thing yielded. A compressed day is read from its beginning.
func (l *Log) Read(after Position) iter.Seq2[Record, error] { return l.view().Read(after) }

// Holds reports whether record seq is in the log and has that hash. It reads little
// else, so it does not check the chain. Of the records that [Log.Tidy] has removed,
// only the last is held.
func (l *Log) Holds(seq uint64, hash string) (bool, error) { return l.view().Holds(seq, hash) }

// Fragment returns the name of the file, in the log's directory, to which [Open]
// moved a torn end. It is empty if the log was whole.
func (l *Log) Fragment() string { return l.fragment }

// Close waits for a write in progress. Later appends fail.
func (l *Log) Close() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.out.close()
}
