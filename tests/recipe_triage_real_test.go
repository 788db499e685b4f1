//go:build real

package tests

import (
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/giteatest"
)

func TestRealTriageOnGitea(t *testing.T) {
	gitea := giteatest.Start(t)
	testTriage(t, gitea, strings.TrimSuffix(gitea.API, "/api/v1"), gitea.Token)
}
