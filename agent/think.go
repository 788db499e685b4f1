package agent

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/model"
	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/pinned"
)

const (
	maxShrinks = 3 // halvings of the context after the model reports an overflow
	// suspectAfter is how often a request may fail in a way that could be its own
	// fault before a ping tells whether the model works for others.
	suspectAfter = 3
)

// setbacks counts one step's failed model calls.
type setbacks struct {
	shrinks, unusable, rejected, suspect int
	modelWorks                           bool // a ping succeeded since the last failure
}

// think asks the model for the next step, until it gives one or the turn is given up.
func (t *turn) think() error {
	if err := t.beforeCall(); err != nil {
		return err
	}
	var so setbacks
	for {
		var request model.Request
		var seen shown
		// The wait for the model can be long, so the request is built only after it.
		reply, err := t.callModel(func(ctx context.Context) (model.Reply, error) {
			request, seen = t.request(so.shrinks)
			return t.model.Complete(ctx, request)
		})
		if t.reload(); t.Forgotten {
			return t.spend(reply.Tokens)
		}
		if err == nil {
			return t.decideStep(reply, request.Final, seen)
		}
		if unavailable, is := errors.AsType[*unavailableError](err); is {
			return t.fail(unavailable.code, &journal.Decided{})
		}
		if t.working.Err() != nil {
			return t.working.Err()
		}
		if err := t.spend(reply.Tokens); err != nil {
			return err
		}
		if over, err := t.setback(&so, err); over || err != nil {
			return err
		}
	}
}

// setback decides whether a failed call is made again.
func (t *turn) setback(so *setbacks, cause error) (over bool, err error) {
	tell := func(code wire.Code) (bool, error) {
		t.report.warn(t.problem(code, nil))
		return true, t.fail(code, &journal.Decided{})
	}
	switch blame(cause) {
	case tooLong:
		if so.shrinks++; so.shrinks > maxShrinks {
			return tell(wire.ModelOverflow)
		}
	case unusable:
		if so.unusable++; so.unusable > 1 {
			return tell(wire.ModelUnusable)
		}
	case declined:
		return tell(wire.ModelRefused)
	case theRequest:
		if so.rejected++; so.rejected > 1 {
			return true, t.giveUp(wire.ModelFailing, cause)
		}
	case eitherSide:
		if so.modelWorks {
			return true, t.giveUp(wire.ModelFailing, cause)
		}
		if so.suspect++; so.suspect >= suspectAfter && t.canWait() {
			so.modelWorks, err = t.awaitPing()
		}
	case theService:
		so.modelWorks = false
	}
	return false, err
}

// awaitPing pings until the model answers. It reports whether the first ping did,
// which puts the blame for the failures on the turn's own request.
func (t *turn) awaitPing() (atOnce bool, err error) {
	for atOnce = true; t.working.Err() == nil; atOnce = false {
		reply, err := t.callModel(func(ctx context.Context) (model.Reply, error) {
			tokens, err := ping(ctx, t.model, t.config, nil)
			return model.Reply{Tokens: tokens}, err
		})
		if err == nil || !blame(err).opensBreaker() {
			return atOnce, t.spend(reply.Tokens)
		}
	}
	return false, t.working.Err()
}

func (r *runtime) spend(tokens int) error {
	if tokens <= 0 {
		return nil
	}
	return r.commit(journal.Entry{Change: &journal.Spent{Tokens: tokens}})
}

// culprit is what a failed model call is put down to.
type culprit int

const (
	theService culprit = iota
	theRequest
	eitherSide
	tooLong
	unusable
	declined
)

func (c culprit) opensBreaker() bool { return c == theService || c == eitherSide }

func blame(err error) culprit {
	failed, reached := errors.AsType[*pinned.Error](err)
	switch {
	case errors.Is(err, model.ErrOverflow):
		return tooLong
	case errors.Is(err, model.ErrUnusable):
		return unusable
	case errors.Is(err, model.ErrRefused):
		return declined
	case !reached, failed.Fault == pinned.Refused,
		failed.Status == http.StatusBadRequest, failed.Status == http.StatusUnprocessableEntity:
		return theRequest
	case failed.Status == http.StatusRequestEntityTooLarge:
		return tooLong
	case failed.Status == http.StatusInternalServerError, failed.Fault == pinned.Lost, failed.Fault == pinned.TooLarge:
		return eitherSide
	default:
		return theService
	}
}

// decideStep logs what the model's reply comes to. From here on it is never asked
// about this step again.
func (t *turn) decideStep(reply model.Reply, final bool, seen shown) error {
	decided := &journal.Decided{Turn: t.id, Tokens: max(reply.Tokens, 0), Recalled: seen.lessons}
	text := strings.TrimSpace(t.secrets.mask(reply.Text.Raw()))
	switch {
	case t.overdue():
		return t.fail(wire.NoAnswer, decided)
	case len(reply.Calls) > 0 && !final:
		decided.Actions = t.actionsFor(reply.Calls, seen.observed)
		return t.record(text, decided)
	case len(reply.Calls) > 0 && text == "":
		t.report.warn(t.problem(wire.StepLimit, nil))
		return t.fail(wire.StepLimit, decided)
	default:
		return t.conclude(text, decided)
	}
}
