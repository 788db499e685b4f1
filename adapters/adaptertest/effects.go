package adaptertest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/bulkhead/bulkhead/adapters"
)

// longestText is the most characters that the runtime passes in an argument.
const longestText = 65_536

// effect is one attempt at a change or, for a chat, a reply.
type effect struct {
	text, key string
	repeat    bool
}

func (e effect) marker() string {
	marker, _, _ := strings.Cut(e.text, " ")
	return marker
}

func (r *rig) attempt(ctx context.Context, e effect) error {
	if chat, ok := r.adapter.(adapters.Replier); ok {
		return chat.Reply(ctx, adapters.Reply{Room: r.description.Chat.Rooms[0], Text: e.text, Key: e.key, Repeat: e.repeat})
	}
	call := r.Change(e.text)
	call.Key, call.Repeat = e.key, e.repeat
	_, err := r.adapter.Perform(ctx, call)
	return err
}

func (r *rig) repeatable() bool {
	if r.isChat() {
		return r.description.Chat.Repeatable
	}
	return r.operation(r.Change("").Operation).Repeatable
}

// persist tries again, as the runtime does, for as long as it is told to.
func (r *rig) persist(try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(r.t.Context(), r.patience)
	defer cancel()
	return r.inBackground("the call", func() error {
		for {
			err := try(ctx)
			outcome, after := adapters.OutcomeOf(err)
			if err == nil || outcome != adapters.TryAgain {
				return err
			}
			select {
			case <-ctx.Done():
				return err
			case <-time.After(max(after, pause)):
			}
		}
	})()
}

// apply makes an effect succeed, after which the service must hold it want times.
func (r *rig) apply(e effect, want int) error {
	if err := r.persist(func(ctx context.Context) error { return r.attempt(ctx, e) }); err != nil {
		return err
	}
	r.eventually(func() bool { return r.Count(e.marker()) >= want })
	if got := r.Count(e.marker()); got != want {
		return fmt.Errorf("the service holds the text %d times, not %d", got, want)
	}
	return nil
}

func (r *rig) checkKeys() error {
	first := effect{text: newMarker(), key: newKey()}
	if err := r.apply(first, 1); err != nil {
		return err
	}
	if r.repeatable() {
		if err := r.repeat(first); err != nil {
			return err
		}
		if err := r.apply(effect{text: newMarker(), key: newKey(), repeat: true}, 1); err != nil {
			return fmt.Errorf("a repeat must take effect if the first attempt did not: %w", err)
		}
	}
	if err := r.apply(effect{text: first.text, key: newKey()}, 2); err != nil {
		return fmt.Errorf("the same text with a new key is a new effect: %w", err)
	}
	return nil
}

// repeat plays a runtime that crashed after an attempt which took effect.
func (r *rig) repeat(e effect) error {
	if err := r.restart(); err != nil {
		return err
	}
	e.repeat = true
	if err := r.apply(e, 1); err != nil {
		return fmt.Errorf("what is Repeatable must happen once for one key: %w", err)
	}
	return nil
}

func (r *rig) checkLostResponse() error {
	e := effect{text: newMarker(), key: newKey()}
	r.line.set(&fault{tamper: func(data []byte) ([]byte, bool) {
		if r.Count(e.text) > 0 {
			return nil, true
		}
		return data, false
	}})
	err := r.persist(func(ctx context.Context) error {
		err := r.attempt(ctx, e)
		if err != nil && r.Count(e.text) > 0 {
			return lostError{err}
		}
		return err
	})
	r.line.set(nil)
	if !r.eventually(func() bool { return r.Count(e.text) > 0 }) || errors.Is(err, errHung) {
		return errors.Join(errors.New("the attempt never reached the service, or never ended"), err)
	}
	if lost, ok := errors.AsType[lostError](err); ok {
		if outcome, _ := adapters.OutcomeOf(lost.cause); outcome == adapters.Rejected || outcome == adapters.TryAgain && !r.repeatable() {
			return fmt.Errorf("the change was made and its response lost, but the outcome is %q, not %q: %w", outcome, adapters.Unknown, lost.cause)
		}
	}
	if count := r.Count(e.text); count > 1 {
		return fmt.Errorf("the change was made %d times after its response was lost; leave retries to the runtime", count)
	}
	if r.repeatable() {
		return r.repeat(e)
	}
	return nil
}

// lostError hides its cause's outcome, so that the attempt is not made again.
type lostError struct{ cause error }

func (e lostError) Error() string { return e.cause.Error() }

func (r *rig) checkLargeText() error {
	e := effect{text: newMarker(), key: newKey()}
	e.text += strings.Repeat(" größer😀", (longestText-len(e.text))/utf8.RuneCountInString(" größer😀"))
	if chat, ok := r.adapter.(adapters.Replier); ok {
		parts := chat.Split(e.text)
		broken := slices.ContainsFunc(parts, func(part string) bool { return part == "" || !utf8.ValidString(part) })
		if broken || strings.Count(strings.Join(parts, ""), "😀") != strings.Count(e.text, "😀") {
			return errors.New("splitting lost text, or gave a part that is empty or not UTF-8")
		}
		e.text = parts[0]
		return r.apply(e, 1)
	}
	err := r.apply(e, 1)
	if outcome, _ := adapters.OutcomeOf(err); err == nil || outcome == adapters.Rejected && r.Count(e.marker()) == 0 {
		return nil
	}
	return fmt.Errorf("a long text must be accepted, or rejected with no effect: %w", err)
}

// entry is one way in which the runtime calls an adapter.
type entry struct {
	name string
	// call returns whatever text the adapter gave, an error's included.
	call func(context.Context) string
}

func (r *rig) entries() []entry {
	var entries []entry
	adapter := r.adapter
	if r.Read.Operation != "" {
		entries = append(entries, entry{"a read", func(ctx context.Context) string {
			return fmt.Sprint(adapter.Perform(ctx, r.Read))
		}})
	}
	if r.hasEffects() {
		entries = append(entries, entry{"a change or reply", func(ctx context.Context) string {
			return fmt.Sprint(r.attempt(ctx, effect{text: newMarker(), key: newKey()}))
		}})
	}
	if source, ok := adapter.(adapters.Source); ok && r.hasEvents() {
		entries = append(entries, entry{"Next", func(ctx context.Context) string {
			return fmt.Sprint(source.Next(ctx, ""))
		}})
	}
	if prober, ok := adapter.(adapters.Prober); ok {
		entries = append(entries, entry{"Probe", func(ctx context.Context) string { return fmt.Sprint(prober.Probe(ctx)) }})
	}
	return entries
}

// callBriefly makes a call, and cancels it unless it returns soon after the line's
// fault has struck, or soon anyway if none does.
func (r *rig) callBriefly(e entry, struck *atomic.Int64) (string, error) {
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	strikes := struck.Load()
	text := make(chan string, 1)
	wait := r.inBackground(e.name+", once cancelled,", func() error {
		text <- e.call(ctx)
		return nil
	})
	for looks := 0; len(text) == 0 && looks < 100; looks++ {
		if time.Sleep(pause); struck.Load() > strikes {
			looks += 4
		}
	}
	cancel()
	if err := wait(); err != nil {
		return "", err
	}
	return <-text, nil
}

func (r *rig) checkCancellation() error {
	var struck atomic.Int64
	r.line.set(&fault{tamper: func([]byte) ([]byte, bool) {
		struck.Add(1)
		return nil, false
	}})
	for _, e := range r.entries() {
		if _, err := r.callBriefly(e, &struck); err != nil {
			return err
		}
	}
	r.line.set(nil)
	if !r.hasEvents() {
		return nil
	}
	// An idle source must end too. The restart ends any connection that the stall spoilt.
	if r.surface.Endpoint != nil {
		if err := r.restart(); err != nil {
			return err
		}
	}
	cursor, err := r.warmUp("")
	if err != nil {
		return err
	}
	_, err = r.callBriefly(entry{"an idle Next", func(ctx context.Context) string {
		return fmt.Sprint(r.follow(ctx, cursor, newMarker()))
	}}, &struck)
	return err
}

func (r *rig) checkSecret() error {
	refusal := "535 not accepted: " + r.Secret + "\r\n"
	if strings.HasPrefix(r.Pin, "http") {
		body := fmt.Sprintf(`{"error":%q,"message":%[1]q,"description":%[1]q}`, "not accepted: "+r.Secret)
		refusal = fmt.Sprintf("HTTP/1.1 401 Unauthorized\r\nContent-Type: application/json\r\nConnection: close\r\n"+
			"Content-Length: %d\r\n\r\n%s", len(body), body)
	}
	// First the service quotes the secret, and then it only hangs up.
	for _, response := range []string{refusal, ""} {
		var struck atomic.Int64
		r.line.set(&fault{tamper: func([]byte) ([]byte, bool) {
			struck.Add(1)
			return []byte(response), true
		}})
		for _, e := range r.entries() {
			text, err := r.callBriefly(e, &struck)
			if err != nil {
				return err
			}
			if strings.Contains(text, r.Secret) {
				return fmt.Errorf("%s gave away the secret; leave it to the endpoint, and never read it from the environment", e.name)
			}
		}
	}
	return nil
}
