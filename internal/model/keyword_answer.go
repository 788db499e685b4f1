package model

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bulkhead/bulkhead/internal/lexical"
)

const (
	maxMatches  = 2    // passages quoted from one search
	maxItems    = 8    // items quoted from one listing
	maxSources  = 3    // sources in the answer to a question
	maxPassage  = 700  // characters quoted from one passage
	sourceShare = 1600 // characters after which one source adds no further passage
	// maxSignalWords is the length of a message that may be a topic's fixed value.
	maxSignalWords = 2
	// receiptMark starts the runtime's receipts, which it adds to the reply itself.
	receiptMark = "[bulkhead] "
	// nearBest is how much of the best match another must reach to be quoted beside it.
	nearBest = 0.75
)

var (
	passageBreak = regexp.MustCompile(`\r?\n\s*\n`)
	// sentence ends at a line end, or at a full stop with a space after it.
	sentence = regexp.MustCompile(`(?s).*?(?:\n|[.!?] |[。！？]|$)`)
)

// source is what is worth quoting from one result, lesson or earlier message.
type source struct {
	text string
	// coverage is the share of the message's terms that its best passage has, or that
	// the tool which gave it explains.
	coverage float64
}

// gather returns the sources that bear on the message, best first.
func gather(request Request, m message, heard []string) []source {
	found := m.fromSteps(request)
	for _, lesson := range request.Knowledge.Texts() {
		found = append(found, m.fromStatement(rememberLabel, lesson.Raw()))
	}
	for _, said := range slices.Backward(heard) {
		// An earlier question has the same words as this one, and answers nothing.
		if !strings.ContainsAny(said, "?？") && !lexical.SetOf(said).Within(m.terms, fillerWords) {
			found = append(found, m.fromStatement(historyLabel, said))
		}
	}
	found = slices.DeleteFunc(found, func(s source) bool { return s.text == "" })
	slices.SortStableFunc(found, func(a, b source) int { return cmp.Compare(b.coverage, a.coverage) })
	return found
}

func (m message) fromSteps(request Request) (found []source) {
	tools := candidates(request.Tools, m)
	// In "issue 99", a tool that the message does not name must have more than "issue".
	rest := maps.Clone(m.terms)
	if len(tools) > 0 && tools[0].score > 0 {
		maps.DeleteFunc(rest, func(term string, _ bool) bool { return tools[0].explains[term] })
	}
	// A lone listing is all that its agent has to say to a topic's fixed value.
	signalled := len(m.words) <= maxSignalWords && len(readOnly(request.Tools)) == 1
	for _, exchange := range slices.Concat(request.Steps...) {
		i := slices.IndexFunc(tools, func(c candidate) bool { return c.tool.Name == exchange.Name })
		if i < 0 {
			continue
		}
		if exchange.Failed {
			found = append(found, m.fromFailure(tools[i], exchange))
			continue
		}
		wanted := tools[i].score > 0 || request.Occasion == Task || signalled
		for _, text := range exchange.Result.Texts() {
			s := m.fromResult(tools[i], wanted, text.Raw())
			if wanted || len(rest) == 0 || len(rest) == len(m.terms) || rest.Shared(lexical.SetOf(s.text)) > 0 {
				found = append(found, s)
			}
		}
	}
	return found
}

// fromFailure says what became of a call for one named thing, such as "issue 99".
func (m message) fromFailure(c candidate, exchange Exchange) source {
	reasons := exchange.Result.Texts()
	if c.score == 0 || len(c.args.exact) == 0 || len(reasons) == 0 {
		return source{}
	}
	text := fmt.Sprintf("Tried: %s %s. %s", spaced(c.tool.Name), strings.Join(c.args.exact, ", "), m.excerpt(reasons[len(reasons)-1].Raw()))
	return source{text, m.coverage(c.explains)}
}

func (m message) fromResult(c candidate, wanted bool, text string) source {
	if isTopic(c.tool.Name) {
		// The other agent has already chosen what to say.
		if text = unsigned(text); strings.HasPrefix(text, nothingFound) || strings.HasPrefix(text, receiptMark) {
			return source{}
		}
		answer := source{text: text}
		if text == cannotChange {
			answer.coverage = 1 // no passage is an answer to an order
		}
		for _, passage := range passageBreak.Split(text, -1) {
			answer.coverage = max(answer.coverage, m.coverage(lexical.SetOf(passage), c.explains))
		}
		return answer
	}
	passages := passageBreak.Split(strings.TrimSpace(text), -1)
	switch {
	case c.args.search:
		return m.fromMatches(passages, maxMatches)
	case wanted:
		return m.fromListing(passages, c.explains)
	default:
		return m.fromMatches(passages, maxItems)
	}
}

// fromMatches quotes the passages that match, in the order in which they were ranked.
func (m message) fromMatches(passages []string, limit int) source {
	counts := make([]int, len(passages))
	for i, passage := range passages {
		counts[i] = m.terms.Shared(lexical.SetOf(passage))
	}
	best := slices.Max(counts)
	// One word among many is chance.
	if best == 0 || best == 1 && len(m.terms) > 3 {
		return source{}
	}
	var matches []string
	for i, passage := range passages {
		if float64(counts[i]) >= nearBest*float64(best) {
			matches = append(matches, passage)
		}
	}
	text, _ := m.quote(matches, limit)
	return source{text, float64(best) / float64(len(m.terms))}
}

// fromListing quotes a result that was asked for by name. Where the message says more
// than the tool explains, the items that have most of the rest are enough.
func (m message) fromListing(items []string, explained lexical.Set) source {
	best, kept := 0.0, []string(nil)
	for _, item := range items {
		switch coverage := m.coverage(lexical.SetOf(item), explained); {
		case coverage > best:
			best, kept = coverage, []string{item}
		case coverage == best:
			kept = append(kept, item)
		}
	}
	text, quoted := m.quote(kept, maxItems)
	if quoted < len(kept) {
		text += fmt.Sprintf("\n\n(and %d more)", len(kept)-quoted)
	}
	if best < 1 && best == m.coverage(explained) {
		// No item has any of the rest, so the tool may have been named by chance.
		best /= 2
		if len(kept) > 1 && best > 0 {
			text = unsifted + "\n\n" + text
		}
	}
	return source{text, best}
}

func (m message) fromStatement(label, statement string) source {
	coverage := m.coverage(lexical.SetOf(statement))
	if coverage < 0.5 {
		return source{}
	}
	return source{label + m.excerpt(statement), coverage}
}

func (m message) coverage(sets ...lexical.Set) float64 {
	return float64(m.terms.Shared(sets...)) / float64(max(len(m.terms), 1))
}

// quote joins as many passages as fit, each under its first line, which is its
// source and is not repeated.
func (m message) quote(passages []string, limit int) (text string, quoted int) {
	var previous string
	for _, passage := range passages {
		if quoted == limit || utf8.RuneCountInString(text) > sourceShare {
			break
		}
		head, body, _ := strings.Cut(passage, "\n")
		if text += "\n\n"; head != previous || body == "" {
			text += m.excerpt(head) + "\n"
		}
		text = strings.TrimRight(text+m.excerpt(body), "\n")
		previous = head
		quoted++
	}
	return strings.TrimSpace(text), quoted
}

// excerpt cuts a long text to the run of sentences that has most of the message's terms.
func (m message) excerpt(text string) string {
	if utf8.RuneCountInString(text) <= maxPassage {
		return text
	}
	sentences := sentence.FindAllString(text, -1)
	sets := make([]lexical.Set, len(sentences))
	for i, s := range sentences {
		sets[i] = lexical.SetOf(s)
	}
	from, to, best := 0, 0, -1
	for start := range sentences {
		opening := m.terms.Shared(sets[start])
		if opening == 0 && start > 0 {
			continue
		}
		end, length := start+1, utf8.RuneCountInString(sentences[start])
		for ; end < len(sentences); end++ {
			if length += utf8.RuneCountInString(sentences[end]); length > maxPassage {
				break
			}
		}
		if score := 2*m.terms.Shared(sets[start:end]...) + opening; score > best {
			from, to, best = start, end, score
		}
	}
	whole := strings.TrimSpace(strings.Join(sentences[from:to], ""))
	part := firstCharacters(whole, maxPassage)
	if to < len(sentences) || part != whole {
		part += " …"
	}
	if from > 0 {
		part = "… " + part
	}
	return part
}

// compose answers a question with the best sources, and a task with all of them.
func compose(found []source, occasion Occasion) string {
	var parts []string
	for _, s := range found {
		if occasion != Task && (len(parts) == maxSources || s.coverage < nearBest*found[0].coverage) {
			break
		}
		if !slices.Contains(parts, s.text) && (s.text != cannotChange || occasion != Task) {
			parts = append(parts, s.text)
		}
	}
	return strings.Join(parts, "\n\n")
}
