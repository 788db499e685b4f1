package tests

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
)

const (
	forgeToken = "forge-token-only-for-tests-0123456789"
	forgeRepo  = "/api/v1/repos/acme/shop"
)

// forge is a stand-in for the issues of one Gitea repository.
type forge struct {
	url string

	mu       sync.Mutex
	issues   []forgeIssue
	comments map[int][]string
}

type forgeIssue struct {
	Number int    `json:"number"`
	Title  string `json:"title"`
	Body   string `json:"body"`
}

func newForge(t testing.TB) *forge {
	f := &forge{issues: []forgeIssue{}, comments: map[int][]string{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+forgeRepo+"/issues", func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(f.issues) })
	mux.HandleFunc("POST "+forgeRepo+"/issues/{number}/comments", f.comment)
	f.url = serve(t, func(w http.ResponseWriter, r *http.Request) {
		if given := r.Header.Get("Authorization"); given != "token "+forgeToken {
			http.Error(w, "unknown: "+given, http.StatusUnauthorized)
			return
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		mux.ServeHTTP(w, r)
	})
	return f
}

func (f *forge) comment(w http.ResponseWriter, r *http.Request) {
	var comment struct{ Body string }
	number, err := strconv.Atoi(r.PathValue("number"))
	if err != nil || json.NewDecoder(r.Body).Decode(&comment) != nil {
		http.Error(w, "malformed", http.StatusUnprocessableEntity)
		return
	}
	f.comments[number] = append(f.comments[number], comment.Body)
	w.WriteHeader(http.StatusCreated)
	_ = json.NewEncoder(w).Encode(map[string]string{"html_url": f.url + r.URL.Path})
}

func (f *forge) OpenIssue(_ testing.TB, title, body string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.issues = slices.Insert(f.issues, 0, forgeIssue{len(f.issues) + 1, title, body})
	return len(f.issues)
}

func (f *forge) Comments(_ testing.TB, number int) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.comments[number])
}
