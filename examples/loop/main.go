// Loop is an outside learning loop. It finds the lessons that an agent has been taught
// in private by two different senders, and writes them out as lessons for everyone:
//
//	go run ./examples/loop data/agents/desk > shared.jsonl
//	supervisor knowledge import desk shared.jsonl
//
// Read the file between the two steps: importing it shows these lessons to every audience.
// The loop sees only validated text, and never an episode.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/knowledge"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: loop AGENT_DIRECTORY")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(path string) error {
	dir, err := os.OpenRoot(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	store := knowledge.Open(dir, nil)
	for _, fault := range store.Faults() {
		if !fault.Fragment {
			return fmt.Errorf("%s", fault)
		}
	}
	out := json.NewEncoder(os.Stdout)
	for _, lesson := range agreed(store.List()) {
		// The text is written wrapped, and import unwraps it.
		if err := out.Encode(lesson); err != nil {
			return err
		}
	}
	return nil
}

// agreed keeps the senders, so that forgetting either of them takes the lesson back.
func agreed(lessons []knowledge.Lesson) (shared []knowledge.Lesson) {
	first := map[string]knowledge.Lesson{}
	for _, lesson := range lessons {
		words := strings.ToLower(strings.Trim(lesson.Text.Raw(), " ."))
		earlier, taught := first[words]
		switch {
		case lesson.Audience == "":
		case !taught:
			first[words] = lesson
		case !slices.Equal(earlier.Senders, lesson.Senders):
			shared = append(shared, knowledge.Lesson{Text: earlier.Text, Senders: slices.Concat(earlier.Senders, lesson.Senders)})
		}
	}
	return shared
}
