package agent

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/model"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	publishPrefix = "publish_"
	remindTool    = "remind"
	unknownTool   = "unknown_tool"
	// maxCalls is how many calls of one reply are made.
	maxCalls = 16
)

// tool is something that the model may call.
type tool struct {
	adapters.Operation
	kind     journal.ActionKind
	topic    wire.Topic // for journal.Ask
	patterns map[string]*regexp.Regexp
}

// toolbox is all that the model may call. There is no other way to cause an effect.
type toolbox struct {
	byName  map[string]tool
	offered []adapters.Operation
}

func newToolbox(config wire.Config, description adapters.Description) (toolbox, error) {
	var tools []tool
	for _, operation := range description.Operations {
		tools = append(tools, tool{Operation: operation, kind: journal.Operate})
	}
	for _, topic := range config.Topics {
		text := adapters.Param{Name: "text", Type: adapters.Text, OneOf: topic.OneOf}
		operation := adapters.Operation{Name: publishPrefix + topic.Name, About: topic.About, Params: []adapters.Param{text}}
		tools = append(tools, tool{Operation: operation, kind: journal.Ask, topic: topic})
	}
	if description.Chat != nil {
		tools = append(tools, tool{Operation: remindOperation, kind: journal.Remind})
	}
	box := toolbox{byName: map[string]tool{}}
	for _, tool := range tools {
		if err := tool.compile(); err != nil {
			return box, err
		}
		box.byName[tool.Name] = tool
		box.offered = append(box.offered, tool.Operation)
	}
	return box, nil
}

func (t *tool) compile() error {
	t.patterns = map[string]*regexp.Regexp{}
	for _, param := range t.Params {
		if !slices.Contains([]adapters.Type{adapters.Text, adapters.Integer, adapters.Number, adapters.Boolean}, param.Type) {
			return fmt.Errorf("the parameter %s of %s has no valid type", param.Name, t.Name)
		}
		if param.Pattern == "" {
			continue
		}
		pattern, err := regexp.Compile(`\A(?:` + param.Pattern + `)\z`)
		if err != nil {
			return fmt.Errorf("the pattern for the parameter %s of %s: %w", param.Name, t.Name, err)
		}
		t.patterns[param.Name] = pattern
	}
	return nil
}

// offered returns the tools of this turn. A reminder is set only for a conversation,
// and not by another reminder.
func (t *turn) offered() []adapters.Operation {
	if t.description.Chat == nil || t.Event.Source == journal.FromChat {
		return t.tools.offered
	}
	return t.tools.offered[:len(t.tools.offered)-1]
}

// actionsFor validates the model's calls, and gives each its key.
func (t *turn) actionsFor(calls []model.Call, observed map[string]string) []journal.Action {
	var actions []journal.Action
	for at, call := range calls[:min(len(calls), maxCalls+1)] {
		name, args := t.secrets.mask(call.Name.Raw()), t.secrets.mask(call.Args.Raw())
		action := journal.Action{Key: t.nextKey(at), Name: unknownTool}
		err := fmt.Errorf("at most %d calls are made in one step; this one and those after it were not", maxCalls)
		if at < maxCalls {
			err = t.fill(&action, name, args, observed)
		}
		if err != nil {
			action = journal.Action{
				Key: action.Key, Kind: journal.Invalid, Name: action.Name,
				Problem: err.Error(), Raw: journal.Shorten(name+" "+args, maxText),
			}
		}
		actions = append(actions, action)
	}
	return actions
}

// nextKey returns the key of an action in the decision that is being made.
func (t *turn) nextKey(at int) string {
	// Seq tells apart two events with one id, which a source may reuse years later.
	return journal.Derive(t.id, strconv.FormatUint(t.Seq, 10), strconv.Itoa(len(t.Steps)), strconv.Itoa(at))
}

func (t *turn) fill(action *journal.Action, name, args string, observed map[string]string) (err error) {
	offered := t.offered()
	if !slices.ContainsFunc(offered, func(operation adapters.Operation) bool { return operation.Name == name }) {
		names := make([]string, len(offered))
		for at, operation := range offered {
			names[at] = operation.Name
		}
		return fmt.Errorf("there is no such tool; the tools are: %s", strings.Join(names, ", "))
	}
	tool := t.tools.byName[name]
	action.Kind, action.Name = tool.kind, tool.Name
	if action.Args, err = tool.validate(args, t.secrets.mask); err != nil {
		return err
	}
	switch tool.kind {
	case journal.Ask:
		return t.fillQuestion(action, tool.topic, time.Now())
	case journal.Remind:
		action.Due, err = parseDue(action.Args["at"], time.Now().In(t.zone))
	default:
		if tool.Changes {
			action.Observed = observed
		}
	}
	return err
}
