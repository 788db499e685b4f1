package lexical

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestTerms(t *testing.T) {
	for text, want := range map[string]string{
		"The dogs were RUNNING":         "dog run",
		"She’s bought Ann's children":   "buy ann child",
		"don't, they've 'quoted'":       "quot",
		"Café cafe\u0301 ＣＡＦＥ Straße":   "cafe cafe cafe strass",
		"l'hôtel O'Brien":               "l hotel o brien",
		"max_retries=30 in May 2025":    "max retri 30 may 2025",
		"co\u00adoperate \xff\x00 Ёлка": "cooper ёлка",
		"東京タワー":                         "東 東京 京 京タ タワ ワー",
		"ｶﾞｽとGoの本":                      "ガス スと go の本 本",
		"あ":                             "あ",
		"हिन्दी भाषा":                   "हिन्दी भाषा",
		strings.Repeat("7", 100):        strings.Repeat("7", maxWord),
	} {
		if got := strings.Join(Terms(text), " "); got != want {
			t.Errorf("Terms(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestATokeniserAllocatesNothingForKnownWords(t *testing.T) {
	var tokeniser Tokeniser
	const text = "The quick foxes jumped over 13 lazy dogs"
	terms := tokeniser.Append(nil, text)
	if n := testing.AllocsPerRun(10, func() { terms = tokeniser.Append(terms[:0], text) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func docs(hits []Hit) (numbers []int) {
	for _, hit := range hits {
		numbers = append(numbers, hit.Doc)
	}
	return numbers
}

func TestSearch(t *testing.T) {
	var x Index
	for _, text := range []string{"red apple with many more words", "red apple", "red pear", "green fig", "猫が好きです"} {
		x.Add(text)
	}
	for _, c := range []struct {
		query string
		n     int
		keep  func(int) bool
		want  []int
	}{
		{"red apples", 9, nil, []int{1, 0, 2}},
		{"red fig", 1, nil, []int{3}},
		{"red apples", 2, func(doc int) bool { return doc != 1 }, []int{0, 2}},
		{"猫", 9, nil, []int{4}},
		{"the plum", 9, nil, nil},
		{"red", 0, nil, nil},
	} {
		if got := docs(x.Search(c.query, c.n, c.keep)); !slices.Equal(got, c.want) {
			t.Errorf("%q gave %v, want %v", c.query, got, c.want)
		}
	}
}

// An index that has been changed, saved and loaded scores as a new one of the same texts.
func TestHistoryMakesNoDifference(t *testing.T) {
	text := rapid.StringMatching(`((ant|bee|cat|dog|the) ){0,6}`)
	rapid.Check(t, func(t *rapid.T) {
		var x Index
		var texts []*string
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				added := text.Draw(t, "text")
				texts = append(texts, &added)
				x.Add(added)
			},
			"remove": func(t *rapid.T) {
				doc := rapid.IntRange(0, len(texts)).Draw(t, "doc")
				if x.Remove(doc); doc < len(texts) {
					texts[doc] = nil
				}
			},
			"save": func(t *rapid.T) {
				saved, _ := x.AppendBinary(nil)
				if err := x.UnmarshalBinary(saved); err != nil {
					t.Fatal(err)
				}
			},
		})
		var fresh Index
		var numbers []int
		for doc, text := range texts {
			if text != nil {
				fresh.Add(*text)
				numbers = append(numbers, doc)
			}
		}
		query := text.Draw(t, "query")
		want := fresh.Search(query, 5, nil)
		for i := range want {
			want[i].Doc = numbers[want[i].Doc]
		}
		if got := x.Search(query, 5, nil); !slices.Equal(got, want) || x.Len() != fresh.Len() {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestADamagedEncodingIsRefused(t *testing.T) {
	var x Index
	x.Add("one two two")
	saved, _ := x.AppendBinary(nil)
	for at := range saved {
		flipped := bytes.Clone(saved)
		flipped[at] ^= 1
		if x.UnmarshalBinary(saved[:at]) == nil || x.UnmarshalBinary(flipped) == nil {
			t.Fatalf("damage at byte %d was accepted", at)
		}
	}
	if len(x.Search("two", 1, nil)) != 1 {
		t.Error("a failed load changed the index")
	}
}

// BenchmarkAdd's floor only counts the words of the same text in a map.
func BenchmarkAdd(b *testing.B) {
	var text strings.Builder
	for i := range 200 {
		fmt.Fprintf(&text, "The agent%d answered questions about its folder. ", i)
	}
	var x Index
	b.SetBytes(int64(text.Len()))
	for b.Loop() {
		x.Add(text.String())
	}
	began, counts := time.Now(), map[string]int{}
	for range b.N {
		for word := range strings.FieldsSeq(text.String()) {
			counts[word]++
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(time.Since(began)), "x-count")
}
