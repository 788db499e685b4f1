package tests

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/faketelegram"
	"github.com/bulkhead/bulkhead/internal/fleettest"
)

func TestEachAgentHasItsOwnProcessSecretsAndDirectory(t *testing.T) {
	t.Parallel()
	b := newBot(t, lookUp, withLibrary)
	b.Env = append(b.Env, "UNRELATED_TOKEN=unrelated-value")
	b.Write("handbook/leave.md", "Thirty days.\n")
	b.Start()
	for _, agent := range b.Agents() {
		environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", agent.PID))
		must(t, err)
		lacks(t, string(environment), "unrelated-value")
		fleettest.Equal(t, agent.Name+" has the bot's token", strings.Contains(string(environment), faketelegram.Token), agent.Name == "desk")
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", agent.PID))
		must(t, err)
		lacks(t, string(status), "Uid:\t0\t")
		dir, err := os.Stat(b.Path("data/agents/" + agent.Name))
		must(t, err)
		fleettest.Equal(t, "the directory's mode", dir.Mode().Perm(), 0o700)
	}
}

func TestASecondSupervisorIsRefusedAndAKilledOneLeavesNoOrphans(t *testing.T) {
	t.Parallel()
	b := newBot(t, lookUp, withLibrary)
	b.Write("handbook/leave.md", "Thirty days.\n")
	b.Start()
	second := b.Try("run")
	fleettest.Equal(t, "the second's exit status", second.Status, 1)
	contains(t, second.Stderr, "supervisor")

	agents := b.Agents()
	b.Kill()
	for _, agent := range agents {
		fleettest.Eventually(t, "the end of "+agent.Name, func() bool {
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", agent.PID))
			return err != nil || strings.Contains(string(status), "(zombie)")
		})
	}
	fleettest.Equal(t, "state", b.Agent("desk").State, "stopped")
}

func TestABadFleetFileOrAMissingSecretStopsTheStart(t *testing.T) {
	t.Parallel()
	b := newBot(t, echo, `rolle = "Answer."`)
	misspelt := b.Try("run")
	fleettest.Equal(t, "exit status", misspelt.Status, 78)
	contains(t, misspelt.Stderr, "fleet.toml:15", "rolle", "role")

	b.Edit("rolle", "role")
	b.Env = []string{"MODEL_KEY=" + modelKey}
	missing := b.Try("run")
	fleettest.Equal(t, "exit status", missing.Status, 78)
	contains(t, missing.Stderr, "TELEGRAM_TOKEN")
}
