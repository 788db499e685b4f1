package lessons

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// prose makes sentences whose words have a natural spread: those of a real conversation
// are the commonest, and 50,000 invented ones make the tail.
type prose struct {
	words []string
	zipf  *rand.Zipf
}

func newProse(b *testing.B) prose {
	words := strings.Fields(strings.Join(readConversation(b, "tuning").remarks, " "))
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		word := make([]byte, 4+random.IntN(6))
		for i := range word {
			word[i] = byte('a' + random.IntN(26))
		}
		words = append(words, string(word))
	}
	return prose{words, rand.NewZipf(random, 1.1, 8, uint64(len(words)-1))}
}

func (p prose) sentence(n int) string {
	words := make([]string, n)
	for i := range words {
		words[i] = p.words[p.zipf.Uint64()]
	}
	return strings.Join(words, " ")
}

// largeStore holds 100,000 lessons of 40 words.
func largeStore(b *testing.B, p prose) *Store {
	s := newStore(b)
	notes := make([]Note, 100_000)
	for i := range notes {
		notes[i] = Note{Text: []string{"Priya: ", "Tom: "}[i%2] + p.sentence(40), At: day, Senders: []string{alice}}
	}
	_, err := s.Import("large.jsonl", notes)
	must(b, err)
	return s
}

// BenchmarkLoad reads, validates and indexes. Its floor only reads and decodes the lines.
func BenchmarkLoad(b *testing.B) {
	s := largeStore(b, newProse(b))
	var validating, floor time.Duration
	for b.Loop() {
		fresh, began := s.reopened(), time.Now()
		fresh.wantFaults(b)
		validating += time.Since(began)
		if len(fresh.Search("insurance", 10)) != 10 {
			b.Fatal("nothing found")
		}
		b.StopTimer()
		began = time.Now()
		data, err := s.dir.ReadFile(logFile)
		must(b, err)
		for line := range bytes.Lines(data) {
			must(b, json.Unmarshal(line, new(record)))
		}
		floor += time.Since(began)
		b.StartTimer()
	}
	b.ReportMetric(float64(validating.Milliseconds())/float64(b.N), "validate-ms")
	b.ReportMetric(float64(b.Elapsed())/float64(floor), "x-decode")
}

// BenchmarkRecall's floor is one search of every lesson's text for a substring.
func BenchmarkRecall(b *testing.B) {
	p := newProse(b)
	s := largeStore(b, p)
	s.Search("insurance", 1)
	for _, length := range []int{10, 200} {
		b.Run(fmt.Sprint(length, "-words"), func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				query, began := p.sentence(length), time.Now()
				s.Recall(query, "", 10)
				times = append(times, time.Since(began))
			}
			began := time.Now()
			if slices.ContainsFunc(s.log.value.entries, func(e *entry) bool { return strings.Contains(e.text, "absent phrase") }) {
				b.Fatal("the scan stopped early")
			}
			floor := time.Since(began)
			slices.Sort(times)
			b.ReportMetric(float64(times[len(times)*99/100].Microseconds())/1000, "p99-ms")
			b.ReportMetric(float64(times[len(times)/2])/float64(floor), "x-scan")
		})
	}
}
