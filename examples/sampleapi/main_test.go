package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestRoutes(t *testing.T) {
	for _, test := range []struct {
		method, target string
		status, issues int
	}{
		{"GET", "/issues", http.StatusOK, 8},
		{"GET", "/issues?state=open", http.StatusOK, 4},
		{"GET", "/issues?state=lost", http.StatusBadRequest, 0},
		{"GET", "/issues/7", http.StatusOK, 1},
		{"GET", "/issues/70", http.StatusNotFound, 0},
		{"POST", "/issues", http.StatusMethodNotAllowed, 0},
	} {
		got := httptest.NewRecorder()
		routes().ServeHTTP(got, httptest.NewRequest(test.method, test.target, nil))
		if count := strings.Count(got.Body.String(), `"number"`); got.Code != test.status || count != test.issues {
			t.Errorf("%s %s: status %d with %d issues, want %d with %d", test.method, test.target, got.Code, count, test.status, test.issues)
		}
	}
}
