package agent

import (
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// maxReply is the most bytes of one turn's text that go to a chat.
const maxReply = 64 << 10

// conclude decides the turn's last actions: its text and receipts go along its
// route, which the model has no say in.
func (t *turn) conclude(text string, decided *journal.Decided) error {
	decided.Turn, decided.Stage = t.id, journal.Final
	if text == "" && t.Event.Source == journal.FromReminder {
		// Somebody asked for this message, whatever has become of the model.
		text, decided.Reason = t.Text, ""
	}
	receipts := t.Receipts
	switch {
	case decided.Reason != "":
		decided.Outcome = string(bus.Failed)
		// An asker makes this receipt itself, from the answer's outcome.
		if !t.isQuestion() {
			receipts = append(slices.Clip(receipts), bus.Receipt{Agent: t.config.Name, State: bus.NotDone, Reason: string(decided.Reason)})
		}
	case text == "":
		decided.Outcome = string(bus.Empty)
	default:
		decided.Outcome = string(bus.OK)
	}
	switch {
	case t.Event.Route.Room != "":
		if decided.Actions = t.replies(text, receipts); len(decided.Actions) > 0 {
			return t.decideAndDeliver(text, decided)
		}
	case text != "" && t.gated():
		// The text waits for a person. Whoever waits for it is told so next.
		decided.Stage, decided.Outcome = journal.Closing, ""
		decided.Actions = []journal.Action{t.message(text, nil, decided)}
	case text != "" || len(receipts) > 0 || t.isQuestion():
		decided.Actions = []journal.Action{t.message(text, receipts, decided)}
	}
	return t.record(text, decided)
}

// fail ends the turn with no text, and says why along its route.
func (t *turn) fail(reason wire.Code, decided *journal.Decided) error {
	decided.Reason = reason
	return t.conclude("", decided)
}

// refuse ends a turn that may not run. Only an asker hears of it: telling anyone
// else would feed the loop that is being stopped.
func (t *turn) refuse(reason wire.Code) error {
	t.report.warnOnce(t.problem(reason, nil))
	if t.isQuestion() {
		return t.fail(reason, &journal.Decided{})
	}
	return t.record("", &journal.Decided{Turn: t.id, Stage: journal.Final, Outcome: string(bus.Failed), Reason: reason})
}

// gated reports whether text on this turn's route to the bus needs approval.
func (t *turn) gated() bool {
	if t.Event.Route.Asker != "" {
		return t.config.ApproveAnswers
	}
	return t.config.ApproveNews
}

func (t *turn) replies(text string, receipts []bus.Receipt) []journal.Action {
	replier, is := t.adapter.(adapters.Replier)
	if !is {
		return nil
	}
	if t.Event.Source != journal.FromNotice {
		text = unmarked(journal.Shorten(text, maxReply))
	}
	whole := strings.TrimSpace(text + "\n\n" + receiptLines(receipts))
	if whole == "" {
		return nil
	}
	var actions []journal.Action
	for at, part := range replier.Split(whole) {
		actions = append(actions, journal.Action{Key: t.nextKey(at), Kind: journal.Reply, Name: "reply", Args: map[string]string{"text": part}})
	}
	return actions
}

// message returns the answer or the news that ends the turn.
func (t *turn) message(text string, receipts []bus.Receipt, decided *journal.Decided) journal.Action {
	const maxReceipts = 64
	action := journal.Action{Key: t.nextKey(0), Kind: journal.Send, Name: bus.News, Topic: bus.News}
	if text != "" {
		action.Args = map[string]string{"text": journal.Shorten(text, bus.MaxText)}
	}
	envelope := t.envelope(action.Key)
	envelope.Receipts = slices.Clone(receipts[:min(len(receipts), maxReceipts)])
	envelope.Notice = t.Event.Notice || text == ""
	if t.gated() {
		// Without approval only fixed-shape fields leave.
		for at := range envelope.Receipts {
			envelope.Receipts[at].Detail = ""
		}
	}
	if route := t.Event.Route; route.Asker != "" {
		action.Name, action.Topic, envelope.Cause = bus.Answers, bus.AnswersTo(route.Asker), route.Question
		if envelope.Notice = !t.isQuestion() || decided.Stage != journal.Final; !envelope.Notice {
			envelope.Outcome, envelope.Reason = bus.Outcome(decided.Outcome), string(decided.Reason)
		}
	}
	action.Envelope = envelope
	return action
}
