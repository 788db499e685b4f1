package launch

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/bulkhead/bulkhead/pinned"
)

// The limits on what a process prints.
const (
	MaxStderrFile = 256 << 10 // a full file is renamed to end in ".1", replacing the one before
	MaxStderrLine = 16 << 10  // a longer line is left out, since a cut could split a secret
	// A process that prints more than StderrBurst faster than StderrPerSecond is ended.
	StderrBurst     = 8 << 20
	StderrPerSecond = 256 << 10
)

// stderrLog keeps what a process prints, which is outside text, away from the supervisor's log.
type stderrLog struct {
	path    string
	secrets []pinned.Secret
	count   atomic.Int64
	pace    *rate.Limiter
}

func newStderrLog(spec Spec) *stderrLog {
	return &stderrLog{
		path: spec.Stderr, secrets: []pinned.Secret{pinned.NewSecret(spec.PinSecret), pinned.NewSecret(spec.ModelSecret)},
		pace: rate.NewLimiter(StderrPerSecond, StderrBurst),
	}
}

// drain reads until output ends, or returns ErrFlood.
func (l *stderrLog) drain(output io.Reader) error {
	// Most agents never print, so the buffer waits for the first byte.
	first := make([]byte, 1)
	if _, err := io.ReadFull(output, first); err != nil {
		return nil //nolint:nilerr // the end of the output is no fault
	}
	lines := bufio.NewReaderSize(io.MultiReader(bytes.NewReader(first), output), MaxStderrLine)
	var batch []byte
	for overlong := false; ; {
		line, err := lines.ReadSlice('\n')
		l.count.Add(int64(len(line)))
		full := errors.Is(err, bufio.ErrBufferFull)
		if !overlong && full {
			batch = append(batch, "[a long line was left out]\n"...)
		} else if !overlong {
			batch = append(batch, line...)
		}
		overlong = full
		flood := !l.pace.AllowN(time.Now(), len(line))
		waiting, _ := lines.Peek(lines.Buffered())
		if flood || len(batch) >= MaxStderrLine || bytes.IndexByte(waiting, '\n') < 0 {
			l.keep(batch)
			batch = nil
		}
		if flood {
			return ErrFlood
		} else if err != nil && !full {
			return nil
		}
	}
}

// keep appends to the file. If that fails the text is lost, and the agent carries on.
func (l *stderrLog) keep(lines []byte) {
	if l.path == "" || len(lines) == 0 {
		return
	}
	text := pinned.Mask(string(lines), l.secrets...)
	if info, err := os.Stat(l.path); err != nil {
		_ = os.MkdirAll(filepath.Dir(l.path), 0o700)
	} else if info.Size()+int64(len(text)) > MaxStderrFile && os.Rename(l.path, l.path+".1") != nil {
		return
	}
	if file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		_, _ = file.WriteString(text)
		file.Close()
	}
}
