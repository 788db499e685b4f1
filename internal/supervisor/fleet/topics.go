package fleet

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/strict"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// The topics that every agent has, named as in package bus.
const (
	News    = "news"
	Answers = "answers"
)

const (
	maxTopics      = 100
	maxChoices     = 256
	maxChoiceBytes = 200
)

func (l *loader) topics(a *Agent, tables map[string]topicTable) {
	if len(tables) > maxTopics {
		l.fail(AgentKey(a.Name, "topics"), "an agent has at most %d topics; several agents can read one", maxTopics)
	}
	a.ApproveNews, a.ApproveAnswers = tables[News].Approve, tables[Answers].Approve
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		key, t := AgentKey(a.Name, "topics", name), tables[name]
		if name == News || name == Answers {
			if l.lines.has(key.With("one_of")) {
				l.fail(key.With("one_of"), "%s always carry free text; set `approve`, or declare a topic of another name", name)
			}
			continue
		}
		if !topicName.MatchString(name) {
			l.fail(key, "a topic's name starts with a lower-case letter, and has up to 32 lower-case letters, digits, hyphens and underscores")
		}
		l.choices(key.With("one_of"), t.OneOf)
		a.Topics = append(a.Topics, wire.Topic{Name: name, About: strings.TrimSpace(t.About), OneOf: t.OneOf, Approve: t.Approve})
	}
}

func (l *loader) choices(key Key, values []string) {
	if l.lines.has(key) && (len(values) == 0 || len(values) > maxChoices) {
		l.fail(key, "must list from 1 to %d values; leave it out for free text", maxChoices)
		return
	}
	for i, value := range values {
		if value == "" || value != strings.TrimSpace(value) || len(value) > maxChoiceBytes || slices.Index(values, value) < i {
			l.fail(key.With(strconv.Itoa(i)), "each value is listed once, has from 1 to %d bytes, and has no space around it", maxChoiceBytes)
		}
	}
}

// connect resolves what each agent reads, and then who answers each topic.
func (l *loader) connect() {
	for _, a := range l.Agents {
		for i, written := range l.file.Agents[a.Name].Reads {
			l.subscribe(a, AgentKey(a.Name, "reads", strconv.Itoa(i)), written)
		}
	}
	read, asked := map[[2]string]bool{}, map[[2]string]bool{}
	for _, reader := range l.Agents {
		for _, source := range reader.Reads {
			publisher := l.Agent(source.Agent)
			for i, topic := range publisher.Topics {
				if topic.Name != source.Topic {
					continue
				}
				read[[2]string{publisher.Name, topic.Name}], asked[[2]string{publisher.Name, reader.Name}] = true, true
				if publisher.ReadsFrom(reader.Name, Answers) {
					publisher.Topics[i].Answerers = append(publisher.Topics[i].Answerers, reader.Name)
				}
			}
		}
	}
	for _, a := range l.Agents {
		for _, topic := range a.Topics {
			if !read[[2]string{a.Name, topic.Name}] {
				l.warn(AgentKey(a.Name, "topics", topic.Name), "no agent reads this topic; add \"%s.%s\" to another agent's `reads`", a.Name, topic.Name)
			}
		}
		for i, source := range a.Reads {
			if source.Topic == Answers && !asked[[2]string{a.Name, source.Agent}] {
				l.warn(AgentKey(a.Name, "reads", strconv.Itoa(i)), "%s reads none of %s's declared topics, so it has nothing to answer; add one to its `reads`", source.Agent, a.Name)
			}
		}
	}
}

func (l *loader) subscribe(a *Agent, key Key, written string) {
	from, name, isPair := strings.Cut(written, ".")
	publisher := l.Agent(from)
	switch {
	case !isPair:
		l.fail(key, `%q must be an agent and one of its topics, such as "tracker.news"`, written)
	case publisher == nil:
		l.fail(key, "there is no agent %q; %s", from, strict.Suggest(from, l.Names()))
	case publisher == a:
		l.fail(key, "an agent cannot read its own topics; remove %q", written)
	case a.ReadsFrom(from, name):
		l.fail(key, "%q is listed twice; remove one", written)
	default:
		topic, declared := publisher.Topic(name)
		if declared || name == News || name == Answers {
			a.Reads = append(a.Reads, wire.Read{Agent: from, Topic: name, About: topic.About, OneOf: topic.OneOf})
		} else if !l.faulted[AgentKey(from, "topics").String()] {
			known := []string{Answers, News}
			for _, topic := range publisher.Topics {
				known = append(known, topic.Name)
			}
			l.fail(key, "the agent %q declares no topic %q; %s", from, name, strict.Suggest(name, known))
		}
	}
}
