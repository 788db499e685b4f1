package bus

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/subjects"
)

const someID = "0123456789abcdef0123456789abcdef"

func valid() Envelope { return Envelope{Version: Version, ID: someID, Trace: someID} }

func TestAnEnvelopeSurvivesTheJourney(t *testing.T) {
	hex, short := rapid.StringMatching(`[0-9a-f]{32}`), rapid.StringN(1, -1, maxShort)
	receipt := rapid.Custom(func(t *rapid.T) Receipt {
		return Receipt{
			Agent: rapid.StringMatching(`[a-z][a-z0-9-]{0,30}`).Draw(t, "agent"), Detail: short.Draw(t, "detail"),
			State: rapid.SampledFrom([]State{Done, NotDone, Pending, Denied, Expired, Uncertain}).Draw(t, "state"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		sent := Envelope{
			Version: Version, ID: hex.Draw(t, "id"), Trace: hex.Draw(t, "trace"), Cause: hex.Draw(t, "cause"),
			Hops: rapid.IntRange(0, maxHops).Draw(t, "hops"), Text: rapid.String().Draw(t, "text"),
			Senders:  rapid.SliceOfN(short, 1, maxListed).Draw(t, "senders"),
			Receipts: rapid.SliceOfN(receipt, 1, maxListed).Draw(t, "receipts"),
			Outcome:  rapid.SampledFrom([]Outcome{"", OK, Empty, Failed}).Draw(t, "outcome"),
			Deadline: time.Unix(rapid.Int64Range(0, 1<<33).Draw(t, "deadline"), 0).UTC(),
		}
		data, err := encode(sent)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := decode(data); err != nil || !reflect.DeepEqual(got, sent) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func TestEachLimitIsHeld(t *testing.T) {
	receipt := func(change func(*Receipt)) func(*Envelope) {
		r := Receipt{Agent: "desk", State: Done}
		change(&r)
		return func(e *Envelope) { e.Receipts = []Receipt{r} }
	}
	for name, spoil := range map[string]func(*Envelope){
		"version":           func(e *Envelope) { e.Version = Version + 1 },
		"no id":             func(e *Envelope) { e.ID = "" },
		"upper-case trace":  func(e *Envelope) { e.Trace = strings.ToUpper(someID) },
		"text inside an id": func(e *Envelope) { e.Cause = "0 say hi " + someID[9:] },
		"audience":          func(e *Envelope) { e.Audience = "everyone" },
		"negative hops":     func(e *Envelope) { e.Hops = -1 },
		"overflowing hops":  func(e *Envelope) { e.Hops = maxHops + 1 },
		"text":              func(e *Envelope) { e.Text = strings.Repeat("x", MaxText+1) },
		"senders":           func(e *Envelope) { e.Senders = slices.Repeat([]string{"a"}, maxListed+1) },
		"sender":            func(e *Envelope) { e.Senders = []string{strings.Repeat("x", maxShort+1)} },
		"outcome":           func(e *Envelope) { e.Cause, e.Outcome = someID, "maybe" },
		"answer to nothing": func(e *Envelope) { e.Outcome = OK },
		"reason":            func(e *Envelope) { e.Reason = "two words" },
		"receipts":          func(e *Envelope) { e.Receipts = slices.Repeat([]Receipt{{Agent: "a", State: Done}}, maxListed+1) },
		"receipt agent":     receipt(func(r *Receipt) { r.Agent = "a b" }),
		"receipt operation": receipt(func(r *Receipt) { r.Operation = "a\nb" }),
		"receipt state":     receipt(func(r *Receipt) { r.State = "" }),
		"receipt id":        receipt(func(r *Receipt) { r.ID = someID }),
		"receipt reason":    receipt(func(r *Receipt) { r.Reason = strings.Repeat("x", maxWord+1) }),
		"receipt detail":    receipt(func(r *Receipt) { r.Detail = strings.Repeat("x", maxShort+1) }),
	} {
		e := valid()
		spoil(&e)
		if _, err := encode(e); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestTextThatIsNotUTF8StillArrives(t *testing.T) {
	for _, text := range []string{"caf\xe9", strings.Repeat("a\xff", MaxText/2)} {
		e := valid()
		e.Text = text
		data, err := encode(e)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := decode(data); err != nil || got.Text[0] != text[0] || len(got.Text) < len(text) {
			t.Errorf("%d bytes became %d: %v", len(text), len(got.Text), err)
		}
	}
}

func TestALaterVersionIsNamedAndALaterFieldIgnored(t *testing.T) {
	if _, err := decode([]byte(`{"v":2,"id":{"parts":[]}}`)); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a later version gave %v", err)
	}
	got, err := decode([]byte(`{"v":1,"id":"` + someID + `","trace":"` + someID + `","from":"desk"}`))
	if err != nil || !reflect.DeepEqual(got, valid()) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzDecode(f *testing.F) {
	good, _ := encode(valid())
	f.Add(good)
	f.Add([]byte(`{"v":1,"id":"` + someID + `","trace":"` + someID + `","deadline":"CANARY","receipts":[{"agent":"a","state":"done"}]}`))
	f.Add([]byte("null"))
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := decode(data)
		if err != nil {
			if !reflect.DeepEqual(e, Envelope{}) || strings.Contains(err.Error(), "CANARY") {
				t.Fatalf("a refusal kept some of its input: %+v, %v", e, err)
			}
			return
		}
		e.Deadline = time.Time{} // Go reads some zone offsets that it will not write
		if again, err := encode(e); err != nil || len(again) > subjects.MaxPayload {
			t.Fatalf("what was accepted cannot be passed on: %v", err)
		}
	})
}
