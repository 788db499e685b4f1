package daemon

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/supervisor/confine"
	"github.com/bulkhead/bulkhead/internal/terminal"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestBackoffGrowsIsBoundedAndDecays(t *testing.T) {
	var policy backoff
	now := time.Now()
	for _, want := range []time.Duration{firstDelay, 2 * firstDelay, 4 * firstDelay} {
		if got := policy.next(now); got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
	for range 5000 {
		policy.next(now)
	}
	if got := policy.next(now); got != longestDelay {
		t.Errorf("after many failures: %v", got)
	}
	if got := policy.next(now.Add(3 * time.Hour)); got.Round(time.Millisecond) != firstDelay {
		t.Errorf("after three quiet hours: %v", got)
	}
}

func TestOnlyAnAgentThatTwiceFailsToAnswerIsHung(t *testing.T) {
	for silences, want := range []error{nil, nil, errHung} {
		synctest.Test(t, func(t *testing.T) {
			mux := wire.Mux{}
			wire.Watch.Handle(mux, func(ctx context.Context, revision uint64) (wire.Health, error) {
				if silences--; silences >= 0 {
					<-ctx.Done()
				} else if revision == 5 {
					time.Sleep(wire.WatchPeriod)
				}
				return wire.Health{Revision: 5}, ctx.Err()
			})
			if _, err := nextHealth(t.Context(), mux, 5); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		})
	}
}

func TestOnlyAListingIsGivenUpOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := func(ctx context.Context, body []byte) ([]byte, error) {
			select {
			case <-ctx.Done():
			case <-time.After(time.Hour):
			}
			return body, ctx.Err()
		}
		for method, want := range map[string]error{string(wire.Approvals): errSlow, "distil": nil} {
			if _, err := ask(t.Context(), wire.Mux{method: slow}, method, nil); !errors.Is(err, want) {
				t.Errorf("%s gave %v", method, err)
			}
		}
	})
}

func TestAnOversizedReportIsRefused(t *testing.T) {
	mux := wire.Mux{}
	wire.Watch.Handle(mux, func(context.Context, uint64) (wire.Health, error) {
		return wire.Health{Strangers: make([]string, MaxHealth)}, nil
	})
	if _, err := nextHealth(t.Context(), mux, 0); err == nil {
		t.Error("it was taken")
	}
}

// poison puts text in every string of value, so a field added later is covered too.
func poison(value reflect.Value, text string) {
	switch value.Kind() {
	case reflect.String:
		value.SetString(text)
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		poison(value.Index(0), text)
	case reflect.Struct:
		for field, inner := range value.Fields() {
			if field.IsExported() {
				poison(inner, text)
			}
		}
	}
}

func TestNoFieldOfAReportCarriesText(t *testing.T) {
	padding := rapid.SampledFrom([]string{"", "42", "parked", "identity.md", strings.Repeat("a", 12), strings.Repeat("a", 32), strings.Repeat("a", 64)})
	rapid.Check(t, func(t *rapid.T) {
		gap := rapid.SampledFrom([]string{" ", "\n", "\x1b", "\u202e", "<", `"`}).Draw(t, "gap")
		text := padding.Draw(t, "before") + gap + "canary" + gap + padding.Draw(t, "after")
		var report struct {
			Health wire.Health
			Hop    wire.Hop
		}
		poison(reflect.ValueOf(&report).Elem(), text)
		report.Health, report.Hop = cleanHealth(report.Health), CleanHop(report.Hop)
		if shown, err := json.Marshal(report); err != nil || bytes.Contains(shown, []byte("canary")) {
			t.Fatalf("got %s, %v", shown, err)
		}
	})
}

func TestAnApprovalsIDMustStartItsHash(t *testing.T) {
	hash := strings.Repeat("ab", 32)
	for id, want := range map[string]bool{hash[:12]: true, hash[1:13]: false, "": false, hash + "ab": false} {
		if _, valid := CleanApproval(wire.Approval{ID: id, Hash: hash}); valid != want {
			t.Errorf("%q is valid: %v", id, valid)
		}
	}
}

func TestOutputIsMadeVisibleHoweverItIsSplit(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a", "\n", "\r", "\x1b[2J", "\u009b", "\xc2", "\x9b", "\u202e", "é", "日本", "😀", "\xf0\x9f"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		for _, split := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader} {
			var shown strings.Builder
			if _, err := copyVisible(&shown, split(strings.NewReader(text))); err != nil || shown.String() != terminal.Visible(text) {
				t.Fatalf("%q was shown as %q, %v", text, shown.String(), err)
			}
		}
	})
}

func TestMissingConfinementIsRefusedOnlyWhenRequired(t *testing.T) {
	gaps, strict := []confine.Gap{confine.NoLandlock}, Options{RequireConfinement: true}
	if err := strict.checkConfinement(gaps); !errors.Is(err, ErrUnconfined) || !strings.Contains(err.Error(), gaps[0].Remedy()) {
		t.Errorf("got %v", err)
	}
	if err := errors.Join(strict.checkConfinement(nil), Options{}.checkConfinement(gaps)); err != nil {
		t.Error(err)
	}
}
