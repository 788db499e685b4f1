package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
)

// MaxBody is the size limit of a call's argument and of its result.
const MaxBody = 64 << 20

// maxRefusal is where the text of a [Refusal] is cut.
const maxRefusal = 4 << 10

var errOversized = errors.New("oversized frame")

// The kinds of frame.
const (
	frameCall byte = iota
	frameCancel
	frameResult
	frameRefusal
)

// frame is one message on the stream of calls: kind (1 byte), id (8), the lengths
// of method (1) and body (4), then those two.
type frame struct {
	kind   byte
	id     uint64
	method string
	body   []byte
}

const frameHeaderSize = 14

func (f frame) encode() []byte {
	out := make([]byte, 0, frameHeaderSize+len(f.method)+len(f.body))
	out = binary.BigEndian.AppendUint64(append(out, f.kind), f.id)
	out = binary.BigEndian.AppendUint32(append(out, byte(len(f.method))), uint32(len(f.body)))
	return append(append(out, f.method...), f.body...)
}

// readFrame allocates only as bytes arrive, and keeps no buffer afterwards.
func readFrame(r io.Reader) (frame, error) {
	var header [frameHeaderSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	method, body := int64(header[9]), int64(binary.BigEndian.Uint32(header[10:]))
	if body > MaxBody {
		return frame{}, errOversized
	}
	rest, err := io.ReadAll(io.LimitReader(r, method+body))
	if err != nil || int64(len(rest)) < method+body {
		return frame{}, io.ErrUnexpectedEOF
	}
	if stream, ok := r.(interface{ Shrink() }); ok {
		stream.Shrink()
	}
	return frame{header[0], binary.BigEndian.Uint64(header[1:]), string(rest[:method]), rest[method:]}, nil
}

// answer runs each call on stream in a goroutine of its own, and replies to each
// exactly once, even when it is cancelled.
func answer(stream net.Conn, mux Mux) {
	ctx, cancelAll := context.WithCancel(context.Background())
	defer cancelAll()
	var writing sync.Mutex
	var cancels sync.Map
	for {
		call, err := readFrame(stream)
		if err != nil {
			return
		}
		if call.kind == frameCancel {
			if cancel, running := cancels.Load(call.id); running {
				cancel.(context.CancelFunc)()
			}
			continue
		}
		ctx, cancel := context.WithCancel(ctx)
		cancels.Store(call.id, cancel)
		go func() {
			defer cancel()
			defer cancels.Delete(call.id)
			reply := replyTo(ctx, call, mux).encode()
			writing.Lock()
			defer writing.Unlock()
			_, _ = stream.Write(reply) // a broken stream ends the loop above
		}()
	}
}

func replyTo(ctx context.Context, call frame, mux Mux) frame {
	body, err := mux.Call(ctx, call.method, call.body)
	if err == nil && len(body) > MaxBody {
		err = fmt.Errorf("the result of %s is larger than %d MiB; ask for less at a time", call.method, MaxBody>>20)
	}
	if err != nil {
		return frame{kind: frameRefusal, id: call.id, body: []byte(err.Error())}
	}
	return frame{kind: frameResult, id: call.id, body: body}
}
