package knowledge_test

import (
	"os"
	"slices"
	"testing"

	"github.com/bulkhead/bulkhead/knowledge"
)

// The files in testdata/desk have each kind of line of version 1, which must always load.
func TestVersionOneLoads(t *testing.T) {
	dir, err := os.OpenRoot("testdata/desk")
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	store := knowledge.Open(dir, nil)
	ids := func(found []knowledge.Lesson) (ids []string) {
		for _, lesson := range found {
			ids = append(ids, lesson.ID)
		}
		slices.Sort(ids)
		return ids
	}
	for _, c := range []struct{ got, want []string }{
		{ids(store.List()), []string{"b", "e", "office"}},
		{ids(store.Search("deploy", 9)), []string{"b", "e"}},
		{ids(store.Recall("deploy", "0123456789abcdef0123456789abcdef", 9)), []string{"b", "e"}},
		{ids(store.Recall("deploy", "another", 9)), []string{"b"}},
		{store.Search("deploy", 9)[0].Senders, []string{"telegram:1"}},
		{[]string{store.Identity().Raw(), store.Rules().Raw()}, []string{"I answer the team.", ""}},
	} {
		if !slices.Equal(c.got, c.want) {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
