package hub

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bulkhead/bulkhead/bus"
)

// emptyPools drops the timers that NATS keeps for reuse, which must not cross
// between real and simulated time. A pool survives one collection.
func emptyPools() {
	runtime.GC()
	runtime.GC()
}

func TestAReaderMayIdleOrBlockForLong(t *testing.T) {
	emptyPools()
	defer emptyPools()
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Hour) }) // for the server's last timers
		h := open(t, t.TempDir(), trio())
		desk, library := join(t, h, "desk"), join(t, h, "library")
		messages := make(chan bus.Message, 10)
		go func() {
			_ = library.Read(t.Context(), "desk", "ask", func(batch []bus.Message) error {
				for _, m := range batch {
					messages <- m
					if m.Envelope.Hops == 2 {
						time.Sleep(20 * time.Minute)
					}
				}
				return nil
			})
		}()
		time.Sleep(10*time.Minute + 50*time.Second)
		published := time.Now()
		publish(t, desk, "ask", 1, 2)
		expect(t, messages, 1, 2)
		if waited := time.Since(published); waited > time.Second {
			t.Errorf("an idle reader took %v of simulated time", waited)
		}
		publish(t, desk, "ask", 3)
		time.Sleep(20 * time.Minute)
		publish(t, desk, "ask", 4)
		expect(t, messages, 3, 4)
		awaitUnread(t, h, "library", 0)
		if len(messages) > 0 {
			t.Errorf("message %d came twice", (<-messages).Envelope.Hops)
		}
	})
}
