package agent

import (
	"cmp"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/untrusted"
)

const (
	// bytesPerToken is about right for Japanese and for code, and cautious for English.
	// Where it is not cautious enough the model reports an overflow.
	bytesPerToken = 3
	// minQuote is the least that is shown of a text, however little room there is.
	minQuote = 200
	// framing is what a protocol adds around a tool, a parameter or a call.
	framing = 60
	// maxReplyTokens bounds the quarter of the context that is kept for the reply.
	maxReplyTokens = 16384
)

// requestLimits divides the context between a request, in bytes, and its reply.
type requestLimits struct{ room, replyTokens int }

func (r *runtime) limitsOfRequest(shrinks int) requestLimits {
	tokens := r.config.Limits.ContextTokens >> shrinks
	reply := min(tokens/4, maxReplyTokens)
	return requestLimits{room: (tokens - reply) * bytesPerToken, replyTokens: reply}
}

// wrapperSize is what wrapping adds to a text that is cut.
var wrapperSize = sync.OnceValue(func() int { return len(untrusted.Wrap(untrusted.New("cut"), 0).String()) })

// draft is part of a prompt whose outside texts are not yet cut to size.
type draft []*passage

// passage is either trusted words, or an outside text and the bytes that it may take.
type passage struct {
	words  untrusted.Prompt
	quoted bool
	text   string
	room   int
}

func (d *draft) say(words ...untrusted.Prompt) *draft {
	*d = append(*d, &passage{words: untrusted.Join(words...)})
	return d
}

func (d *draft) quote(text string) { *d = append(*d, &passage{quoted: true, text: text}) }

func (d draft) render() untrusted.Prompt {
	parts := make([]untrusted.Prompt, len(d))
	for at, passage := range d {
		if parts[at] = passage.words; passage.quoted {
			parts[at] = wrapBytes(passage.text, passage.room, len(passage.text)+minQuote)
		}
	}
	return untrusted.Join(parts...)
}

func (d draft) whole() bool {
	return !slices.ContainsFunc(d, func(passage *passage) bool { return len(passage.text) > passage.room })
}

// leastSize returns the bytes of d with each text cut as far as it may be.
func (d draft) leastSize() (size int) {
	for _, passage := range d {
		if size += len(passage.words.String()); passage.quoted {
			size += wrapperSize() + min(len(passage.text), minQuote)
		}
	}
	return size
}

// wrapBytes wraps as much of text as fits into room bytes and limit characters.
func wrapBytes(text string, room, limit int) untrusted.Prompt {
	if room = max(room, minQuote); len(text) > room {
		limit = min(limit, utf8.RuneCountInString(text[:room]))
	}
	return untrusted.Wrap(untrusted.New(text), limit)
}

// fit shares room among the event and the results. Short texts stay whole, and long
// ones get equal parts of what is left. It returns the steps that fit at all: the
// oldest go first, and the latest always stays.
func fit(room int, event draft, steps [][]callDraft) [][]callDraft {
	room -= event.leastSize()
	passages := slices.Clone(event)
	kept := 0
	for _, step := range slices.Backward(steps) {
		size := 0
		for _, call := range step {
			size += 2*framing + len(call.Name) + len(call.Args) + call.result.leastSize()
		}
		if size > room && kept > 0 {
			break
		}
		room, kept = room-size, kept+1
		for _, call := range step {
			passages = append(passages, call.result...)
		}
	}
	slices.SortStableFunc(passages, func(a, b *passage) int { return cmp.Compare(len(a.text), len(b.text)) })
	for at, passage := range passages {
		extra := min(max(len(passage.text)-minQuote, 0), max(room, 0)/(len(passages)-at))
		passage.room, room = minQuote+extra, room-extra
	}
	return steps[len(steps)-kept:]
}

func sizeOfTools(tools []adapters.Operation) (size int) {
	for _, tool := range tools {
		size += 2*framing + len(tool.Name) + len(tool.About)
		for _, param := range tool.Params {
			size += framing + len(param.Name) + len(param.About) + len(param.Pattern)
			for _, value := range param.OneOf {
				size += len(value) + len(`"",`)
			}
		}
	}
	return size
}
