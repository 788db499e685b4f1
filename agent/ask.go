package agent

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// catchUpTime is how long after a start the answers on the bus are given to arrive.
const catchUpTime = 10 * time.Second

// envelope returns the next hop of this turn's trace.
func (t *turn) envelope(id string) *bus.Envelope {
	cause := t.id
	if t.Event.Source == journal.FromBus {
		cause = t.Event.Origin
	}
	return &bus.Envelope{
		Version: bus.Version, ID: id, Trace: t.Event.Trace, Cause: cause,
		Hops: t.Event.Hops + 1, Audience: t.Event.Audience, Senders: t.Senders,
	}
}

func (t *turn) fillQuestion(action *journal.Action, topic wire.Topic, now time.Time) error {
	if strings.TrimSpace(action.Text()) == "" {
		return errors.New("the argument text must not be empty")
	}
	action.Topic, action.Envelope = topic.Name, t.envelope(action.Key)
	if len(topic.OneOf) > 0 {
		action.Envelope.Senders = nil
	}
	action.Envelope.Deadline = t.deadlineFor(topic.Name, now, t.Event.Deadline)
	return nil
}

// deadlineFor returns when the wait for a topic's answers ends. A nested question
// leaves a quarter of its own time for putting the answers to use.
func (r *runtime) deadlineFor(topic string, now, own time.Time) time.Time {
	if len(r.answerersOf(topic)) == 0 {
		return time.Time{}
	}
	wait := r.config.Limits.Wait
	if !own.IsZero() {
		wait = min(wait, own.Sub(now)*3/4)
	}
	return now.Add(wait).UTC()
}

func (r *runtime) answerersOf(topic string) []string {
	return r.tools.byName[publishPrefix+topic].topic.Answerers
}

// publish puts a task's message on the bus. That can always be repeated, since the
// bus and each reader drop an id that they have seen.
func (t *turn) publish(task journal.Task) error {
	envelope := *task.Envelope
	envelope.Text = journal.Shorten(task.Text(), bus.MaxText)
	retry := t.patience(task)
	if !envelope.Deadline.IsZero() {
		retry.until = envelope.Deadline
	}
	for {
		err := t.bus.Publish(t.acting, task.Topic, envelope)
		if err == nil {
			break
		}
		if errors.Is(err, bus.ErrInvalid) {
			err = adapters.Reject(err)
		} else if retry.tries > 1 {
			t.report.set(slotBus, wire.Problem{Code: wire.BusFailing})
		}
		switch {
		case retry.wait(err):
		case t.working.Err() != nil:
			return t.working.Err()
		case task.Kind == journal.Ask:
			return t.reject(task, errors.New(wire.BusFailing.Cause()))
		default:
			return t.giveUp(wire.BusFailing, err)
		}
	}
	t.report.clear(slotBus)
	if task.Kind == journal.Ask {
		return nil
	}
	return t.sent(task, func() {})
}

// gather waits until each reader of a question has answered or its deadline has passed.
func (t *turn) gather(question journal.Task) error {
	t.typing()
	answerers := t.answerersOf(question.Topic)
	arrived, leave := t.answers.join(question.Key)
	defer leave()
	// An answer that came in time while this agent was down is still on its way in.
	deadline := question.Envelope.Deadline
	if catchUp := t.started.Add(catchUpTime); t.Began.Before(t.started) && deadline.Before(catchUp) {
		deadline = catchUp
	}
	for {
		next := arrived.next()
		t.reload()
		step := t.LastStep()
		question = step[slices.IndexFunc(step, func(task journal.Task) bool { return task.Key == question.Key })]
		left := time.Until(deadline)
		if len(question.Answers) >= len(answerers) || left <= 0 {
			break
		}
		if err := await(t.working, next, left); err != nil {
			return err
		}
	}
	settled := &journal.Settled{State: bus.Done}
	if question.Approved {
		settled.Receipts = append(settled.Receipts, t.receipt(question, bus.Done))
	}
	for _, agent := range answerers {
		answer, came := question.AnswerFrom(agent)
		if !came {
			t.report.warn(t.problem(wire.NoAnswer, nil))
			answer.Receipts = []bus.Receipt{{Agent: agent, State: bus.NotDone, Reason: string(wire.NoAnswer)}}
		}
		settled.Receipts = append(settled.Receipts, answer.Receipts...)
	}
	return t.settle(question, "", settled)
}

// noticeText is what a turn that needs no model passes on: its own text, or the
// answers to a question that a person has approved.
func (t *turn) noticeText() string {
	var answers []string
	for _, task := range t.LastStep() {
		for _, answer := range task.Answers {
			if answer.Text != "" {
				answers = append(answers, answer.From+": "+answer.Text)
			}
		}
	}
	return cmp.Or(t.Text, strings.Join(answers, "\n\n"))
}
