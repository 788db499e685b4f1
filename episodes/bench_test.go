package episodes

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// rawLog is the floor: group commit of ready-made lines, with no encoding or hashing.
type rawLog struct {
	file        *os.File
	mu, writing sync.Mutex
	waiting     *rawGroup
}

type rawGroup struct {
	lines []byte
	done  chan struct{}
	err   error
}

func (l *rawLog) append(line []byte) error {
	l.mu.Lock()
	leads := l.waiting == nil
	if leads {
		l.waiting = &rawGroup{done: make(chan struct{})}
	}
	g := l.waiting
	g.lines = append(g.lines, line...)
	l.mu.Unlock()
	if leads {
		l.writing.Lock()
		l.mu.Lock()
		l.waiting = nil
		l.mu.Unlock()
		if _, g.err = l.file.Write(g.lines); g.err == nil {
			g.err = l.file.Sync()
		}
		l.writing.Unlock()
		close(g.done)
	}
	<-g.done
	return g.err
}

func timeWriters(b *testing.B, writers, calls int, call func() error) time.Duration {
	var made atomic.Int64
	var group sync.WaitGroup
	began := time.Now()
	for range writers {
		group.Go(func() {
			for made.Add(1) <= int64(calls) {
				if err := call(); err != nil {
					b.Error(err)
				}
			}
		})
	}
	group.Wait()
	return time.Since(began)
}

var sampleEntry = Entry{Kind: "received", Trace: strings.Repeat("a", 32), Text: strings.Repeat("word ", 20), Data: []byte(`{"id":"42"}`)}

// BenchmarkAppend alternates with the floor, so that both meet the same disk.
func BenchmarkAppend(b *testing.B) {
	for _, writers := range []int{1, 64} {
		b.Run(fmt.Sprint("writers=", writers), func(b *testing.B) {
			f := newFixture(b)
			f.now = time.Now
			appendEntry := func() error { _, err := f.Append(sampleEntry); return err }
			check(b, appendEntry())
			line := make([]byte, f.Head().Offset+64)
			file, err := f.dir.OpenFile("raw", os.O_WRONLY|os.O_APPEND|os.O_CREATE, fileMode)
			check(b, err)
			defer file.Close()
			raw, calls := &rawLog{file: file}, 50*writers
			var ours, floor time.Duration
			for b.Loop() {
				ours += timeWriters(b, writers, calls, appendEntry)
				floor += timeWriters(b, writers, calls, func() error { return raw.append(line) })
			}
			b.ReportMetric(float64(b.N*calls)/ours.Seconds(), "appends/s")
			b.ReportMetric(float64(floor)/float64(ours), "of-raw")
		})
	}
}

// BenchmarkOpen compares a restart with a million records to one with ten.
func BenchmarkOpen(b *testing.B) {
	restarter := func(appends, each int) func() time.Duration {
		f := newFixture(b)
		f.now = time.Now
		for range appends {
			_, err := f.Append(slices.Repeat([]Entry{sampleEntry}, each)...)
			check(b, err)
		}
		anchor := f.add("anchor")[0].After
		f.add("last")
		return func() time.Duration {
			began := time.Now()
			f.reopen()
			if held, err := f.Holds(anchor.Seq, anchor.Hash); !held {
				b.Fatal("the anchor is not held: ", err)
			}
			return time.Since(began)
		}
	}
	restartSmall, restartLarge := restarter(1, 10), restarter(1000, 1000)
	var small, large time.Duration
	for b.Loop() {
		small += restartSmall()
		large += restartLarge()
	}
	b.ReportMetric(float64(large.Microseconds())/float64(b.N), "µs/open")
	b.ReportMetric(float64(large)/float64(small), "x-ten-records")
}
