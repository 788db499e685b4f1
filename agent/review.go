package agent

import (
	"context"
	"errors"
	"time"

	"github.com/bulkhead/bulkhead/internal/distill"
	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/model"
	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/pinned"
	"github.com/bulkhead/bulkhead/untrusted"
)

const (
	// maxYields is how often one review gives way to a turn. After that it runs beside
	// them, so that a busy agent learns too.
	maxYields = 5
	// maxSkips is how many exchanges in a row one run passes over.
	maxSkips = 2
)

var errYielded = errors.New("a turn needs the model")

// review asks the model what one exchange teaches. If the model cannot be asked now,
// it sets Stopped.
func (s *spell) review(ctx context.Context, exchange distill.Exchange) (distill.Findings, error) {
	if err := s.openModelOffline(); err != nil {
		return distill.Findings{}, err
	}
	review := distill.Review{Exchange: exchange, Known: s.knowledge.Recall(exchange.Message+"\n"+exchange.Context[len(exchange.Context)-1], exchange.Audience, maxRecalled)}
	for yields, failures := 0, 0; ctx.Err() == nil; {
		if journal.View(s.journal, func(state *journal.State) int { return state.TokensOn(time.Now()) }) >= s.budget {
			s.Stopped = &wire.Problem{Code: wire.OverBudget}
			break
		}
		request := s.reviewRequest(review, failures)
		reply, wait, err := s.callAside(ctx, request, yields < maxYields)
		s.Tokens += reply.Tokens
		if err := s.spend(reply.Tokens); err != nil {
			return distill.Findings{}, err
		}
		switch {
		case wait != nil && wait.problem.Code != "":
			s.Stopped = &wait.problem
			return distill.Findings{}, nil
		case wait != nil:
			_ = await(ctx, wait.wake, wait.delay) // the loop notices the end of ctx
		case err == nil:
			s.skippedInARow = 0
			return review.Findings(reply, s.secrets.mask), nil
		case errors.Is(err, errYielded):
			yields++
		case s.failsAlone(ctx, err, request):
			if failures++; failures > 1 {
				s.skip()
				return distill.Findings{}, nil
			}
		case blame(err) == theRequest:
			problem := problemOf(wire.ModelFailing, err)
			s.Stopped = &problem
			return distill.Findings{}, nil
		}
	}
	return distill.Findings{}, ctx.Err()
}

// skip passes over an exchange that the model cannot take, so that it does not end all
// learning. Several in a row say more about the model, and stop the run.
func (s *spell) skip() {
	if s.skippedInARow++; s.skippedInARow > maxSkips {
		s.skippedInARow, s.Stopped = 0, &wire.Problem{Code: wire.ModelUnusable}
		return
	}
	s.Skipped++
}

// failsAlone reports whether a failure is down to the request. Where that is not plain,
// it is so if the model answers a ping.
func (s *spell) failsAlone(ctx context.Context, cause error, request model.Request) bool {
	if culprit := blame(cause); culprit != eitherSide && culprit != theRequest {
		return culprit != theService
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		_, wait, err := s.tryModel(ctx, func(ctx context.Context) (model.Reply, error) {
			_, err := ping(ctx, s.model, s.config, request.Tools)
			return model.Reply{}, err
		})
		if wait == nil {
			return err == nil
		}
		if await(ctx, wait.wake, wait.delay) != nil {
			return false
		}
	}
}

func (s *spell) reviewRequest(review distill.Review, shrinks int) model.Request {
	limits := s.limitsOfRequest(shrinks)
	system := s.system(limits.room / 8)
	request := review.Request(system, limits.room*3/4-len(system.String()), func(text string, room int) untrusted.Prompt {
		return wrapBytes(s.secrets.mask(text), room, max(room, minQuote))
	})
	request.ContextTokens, request.MaxTokens = s.config.Limits.ContextTokens, limits.replyTokens
	return request
}

// callAside calls the model once no turn is using it. If it is to yield, it gives the
// call up as soon as a turn wants the model, since a local server takes one at a time.
func (s *spell) callAside(ctx context.Context, request model.Request, yield bool) (model.Reply, *pause, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if yield {
		for waited := time.Duration(0); len(s.breaker.slots) > 0 && waited < time.Minute; waited += time.Second {
			if err := sleep(ctx, time.Second); err != nil {
				return model.Reply{}, nil, err
			}
		}
		wanted := s.wanted.next()
		go func() {
			if await(ctx, wanted, forever) == nil {
				cancel(errYielded)
			}
		}()
	}
	reply, wait, err := s.tryModel(ctx, func(ctx context.Context) (model.Reply, error) { return s.model.Complete(ctx, request) })
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return reply, wait, err
}

// openModelOffline gives a model to an agent that was started only for a command.
func (r *runtime) openModelOffline() (err error) {
	if r.model != nil {
		return nil
	}
	if _, err := pinned.SecretFromEnv(wire.ModelSecretEnv); err != nil && r.config.Model.HasSecret {
		return errors.New("the model's secret is not set; set the variable that the fleet file names, or run this while the fleet is running")
	}
	r.model, err = r.outside.model(*r.config.Model, r.secrets.model)
	return err
}
