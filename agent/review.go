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

// maxYields is how often one review gives way to a turn. After that it runs beside
// them, so that a busy agent learns too.
const maxYields = 5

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
		reply, wait, err := s.callAside(ctx, s.reviewRequest(review, failures), yields < maxYields)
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
			return review.Findings(reply, s.secrets.mask), nil
		case errors.Is(err, errYielded):
			yields++
		case !blame(err).opensBreaker() || s.failsAlone(ctx, err):
			// One exchange that the model cannot take must not end all learning.
			if failures++; failures > 1 {
				s.Skipped++
				return distill.Findings{}, nil
			}
		}
	}
	return distill.Findings{}, ctx.Err()
}

// failsAlone reports whether the model answers a ping after a failure that could be
// either side's.
func (s *spell) failsAlone(ctx context.Context, cause error) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for blame(cause) == eitherSide {
		_, wait, err := s.tryModel(ctx, func(ctx context.Context) (model.Reply, error) {
			_, err := ping(ctx, s.model, s.config, nil)
			return model.Reply{}, err
		})
		if wait == nil {
			return err == nil
		}
		if await(ctx, wait.wake, wait.delay) != nil {
			break
		}
	}
	return false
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
