package agent

import (
	"maps"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/lessons"
	"github.com/bulkhead/bulkhead/internal/model"
	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/untrusted"
)

const (
	// maxRecalled is how many lessons one turn is shown.
	maxRecalled = 8
	// maxProse is the most characters of the identity, and of the rules, that are shown.
	maxProse = 4000
)

// shown is what a request put before the model.
type shown struct {
	lessons []string
	// observed has the versions of only those results that were not cut, so that a
	// change cannot overwrite a part that the model never saw.
	observed map[string]string
}

// request builds the next model request inside one budget, halved shrinks times.
func (t *turn) request(shrinks int) (request model.Request, seen shown) {
	_ = t.finishForgetting() // a refused file counts as empty
	limits, size := t.config.Limits, t.limitsOfRequest(shrinks)
	request = model.Request{
		Occasion: t.occasion(), Tools: t.offered(), Final: len(t.Steps)+1 >= limits.Steps,
		ContextTokens: limits.ContextTokens, MaxTokens: size.replyTokens,
	}
	room := size.room
	request.System = t.system(room / 8)
	room -= len(request.System.String()) + sizeOfTools(request.Tools)

	request.Knowledge, seen.lessons = t.recall(room / 5)
	request.History = t.history(room / 3)
	room -= len(request.Knowledge.String()) + len(request.History.String())

	event, steps := t.eventDraft(), t.stepDrafts()
	steps = fit(room, event, steps)
	request.Event = event.render()
	seen.observed = map[string]string{}
	for _, step := range steps {
		exchanges := make([]model.Exchange, len(step))
		for at, call := range step {
			exchanges[at] = call.Exchange
			exchanges[at].Result = call.result.render()
			if call.result.whole() {
				maps.Copy(seen.observed, call.saw)
			}
		}
		request.Steps = append(request.Steps, exchanges)
	}
	return request, seen
}

func (t *turn) occasion() model.Occasion {
	switch event := t.Event; {
	case event.Source == journal.FromSchedule:
		return model.Task
	case event.Source == journal.FromChat, event.Source == journal.FromBus && event.Topic != bus.News:
		return model.Question
	default:
		return model.News
	}
}

// system is the same for every turn, until a person changes the identity or rules.
func (r *runtime) system(roomEach int) untrusted.Prompt {
	role, constitution := defaultRole, defaultConstitution
	if r.config.Role != "" {
		role = r.operator(r.config.Role)
	}
	if r.config.Constitution != "" {
		constitution = r.operator(r.config.Constitution)
	}
	parts := []untrusted.Prompt{systemOpening, roleHeading, role, constitutionHeading, constitution}
	if identity := r.knowledge.Text(lessons.Identity).Raw(); identity != "" {
		parts = append(parts, identityHeading, wrapBytes(r.secrets.mask(identity), roomEach, maxProse))
	}
	if rules := r.knowledge.Text(lessons.Rules).Raw(); rules != "" {
		parts = append(parts, rulesHeading, wrapBytes(r.secrets.mask(rules), roomEach, maxProse))
	}
	return untrusted.Join(parts...)
}

func (t *turn) recall(room int) (prompt untrusted.Prompt, ids []string) {
	parts := []untrusted.Prompt{knowledgeHeading}
	for _, lesson := range t.knowledge.Recall(t.Text, t.Event.Audience, maxRecalled) {
		wrapped := untrusted.Wrap(untrusted.New(t.secrets.mask(lesson.Text.Raw())), untrusted.ItemLimit)
		if size := len(wrapped.String()); size <= room {
			room -= size
			parts, ids = append(parts, wrapped), append(ids, lesson.ID)
		}
	}
	if len(ids) == 0 {
		return prompt, nil
	}
	return untrusted.Join(parts...), ids
}

// history returns the newest exchanges of this conversation that fit. One that
// matches the forbidden list is withheld whole.
func (t *turn) history(room int) untrusted.Prompt {
	past := journal.View(t.journal, func(s *journal.State) []journal.Exchange {
		past, _ := s.History.Get(t.Event.Conversation)
		return past
	})
	var parts []untrusted.Prompt
	withheld, each := 0, room/3
	for _, exchange := range slices.Backward(past) {
		heard := exchange.Heard
		if exchange.User != "" {
			heard = exchange.User + ": " + heard
		}
		if t.isForbidden(heard) || t.isForbidden(exchange.Said) {
			withheld++
			continue
		}
		if room <= 0 {
			continue
		}
		part := untrusted.Join(heardLabel, wrapBytes(heard, each, untrusted.ItemLimit), saidLabel, wrapBytes(exchange.Said, each, untrusted.ItemLimit))
		if room -= len(part.String()); room >= 0 {
			parts = append(parts, part)
		}
	}
	t.report.noteWithheld(t.Event.Conversation, withheld, t.Event.Trace)
	if len(parts) == 0 {
		return untrusted.Prompt{}
	}
	parts = append(parts, historyHeading)
	slices.Reverse(parts)
	return untrusted.Join(parts...)
}

func (r *runtime) isForbidden(text string) bool {
	_, found := r.forbidden.Check(text)
	return found
}

func (t *turn) eventDraft() draft {
	event := t.Event
	var d draft
	d.say(timeLabel, untrusted.Time(time.Now().In(t.zone)), newline)
	if event.Source == journal.FromChat && !event.Route.Direct {
		d.say(speakerLabel).quote(event.Route.User)
	}
	if len(event.Receipts) > 0 {
		d.say(receiptsLabel).quote(receiptLines(event.Receipts))
	}
	d.say(t.eventLabel()).quote(t.Text)
	// The log is not the fleet file, so the task is trusted only if it stands there too.
	at := slices.IndexFunc(t.config.Schedules, func(schedule wire.Schedule) bool { return schedule.Task == t.Text })
	if event.Source == journal.FromSchedule && at >= 0 {
		d.say(taskLabel, t.operator(t.config.Schedules[at].Task), newline)
	}
	return d
}

func (t *turn) eventLabel() untrusted.Prompt {
	for _, read := range t.config.Reads {
		switch {
		case read.Agent != t.Event.From || read.Topic != t.Event.Topic:
		case read.Topic == bus.News:
			return untrusted.Join(newsLabel, t.operator(read.Agent), colon)
		default:
			return untrusted.Join(questionLabel, t.operator(read.Agent), topicLabel, t.operator(read.About), newline)
		}
	}
	switch t.Event.Source {
	case journal.FromChat:
		return chatLabel
	case journal.FromReminder:
		return reminderLabel
	case journal.FromSchedule:
		return scheduleLabel
	default:
		return pinLabel
	}
}

// callDraft is an earlier call, whose result is not yet cut to size.
type callDraft struct {
	model.Exchange
	result draft
	saw    map[string]string
}

func (t *turn) stepDrafts() [][]callDraft {
	steps := make([][]callDraft, len(t.Steps))
	for at, step := range t.Steps {
		for _, task := range step {
			call := callDraft{Exchange: model.Exchange{ID: task.Key[:9], Name: unknownTool, Failed: task.State == bus.NotDone}}
			tool, known := t.tools.byName[task.Name]
			if known {
				call.Name = tool.Name
			}
			call.Args, call.saw = tool.echo(task.Args), task.Saw
			if task.Kind == journal.Ask && task.State == bus.Done {
				call.result = t.answersDraft(task)
			} else {
				call.result.quote(task.Result)
			}
			steps[at] = append(steps[at], call)
		}
	}
	return steps
}

func (t *turn) answersDraft(question journal.Task) (d draft) {
	answerers := t.answerersOf(question.Topic)
	if len(answerers) == 0 {
		d.say(published)
	}
	for _, agent := range answerers {
		answer, _ := question.AnswerFrom(agent)
		if len(answer.Receipts) > 0 {
			d.say(receiptsLabel).quote(receiptLines(answer.Receipts))
		}
		if answer.Text == "" {
			d.say(noAnswerLabel, t.operator(agent), newline)
		} else {
			d.say(answerLabel, t.operator(agent), colon).quote(answer.Text)
		}
	}
	return d
}
