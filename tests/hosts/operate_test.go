//go:build real

package hosts

import (
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/fleettest"
	"github.com/bulkhead/bulkhead/internal/supervisor/cluster"
)

func fails(t *testing.T, result fleettest.Result, status int, parts ...string) {
	t.Helper()
	contains(t, result.Stdout+result.Stderr, parts...)
	fleettest.Equal(t, "the exit status", result.Status, status)
}

func TestRealOperatingTwoHosts(t *testing.T) {
	t.Parallel()
	w := steady(t)
	w.commandsStayHere()
	w.badSettingsAreNamed()
	w.aHostRunsOnce()
	w.hostsReloadInAnyOrder()
	w.aRogueHostActsOnlyAsItsOwnAgents()
}

func (w *world) commandsStayHere() {
	t := w.t
	contains(t, w.front.Do("check", "--connect"), "ok       front's cluster", "run this also on: back, spare")
	contains(t, w.front.Do("graph"), "library on back")
	contains(t, w.back.Try("audit").Stdout, "run this also on front, spare", "desk reads library.answers")
	status := w.front.Do("status")
	contains(t, status, "This is the host front", "Cluster: connected", "desk")
	lacks(t, status, "library")
	fails(t, w.front.Try("stop", "library"), 1, "library runs on the host back")
	fails(t, w.front.Try("stop", "desk", "--host", "back"), 1, "this machine is the host front")
	fails(t, w.front.Try("knowledge", "forget", "--sender", "telegram:42"), 0, "Run the same command on: back, spare")
}

func (w *world) badSettingsAreNamed() {
	t := w.t
	h := w.newHost("spare")
	h.Edit("/only/on/spare", "notes")
	h.Write("notes/a.md", "a\n")
	h.Write("ca.pem", newCertificate(t, t.TempDir()))
	fails(t, h.Try("check", "--connect"), 1, "its certificate is not trusted")
	h.Write("ca.pem", w.ca)
	made := h.Try("cluster", "key")
	h.Env = append(h.Env, "CLUSTER_KEY="+made.Stdout)
	fails(t, h.Try("run"), 78, "is not the key of the host spare")
	_, old, _ := strings.Cut(w.hostTables, "[hosts.spare]\n")
	_, fresh, _ := strings.Cut(made.Stderr, "\n")
	h.Edit(old, fresh)
	fails(t, h.Try("check", "--connect"), 1, "the cluster does not know this host's key", "supervisor cluster accounts")
}

func (w *world) aHostRunsOnce() {
	twin := w.newHost("front")
	fails(w.t, twin.Try("run"), 1, "another supervisor is running as this host")

	// One that starts out of reach of the cluster is kept off it later.
	twin.link.sever()
	twin.Edit(w.ears.URL, w.desk.URL)
	twin.Start()
	twin.link.heal()
	twin.await(w.t, "the twin to be refused", func(s cluster.Status) bool { return s.Fault == cluster.Twice })
	twin.Stop()
}

func (w *world) hostsReloadInAnyOrder() {
	w.back.Edit(`"ears.news", `, "")
	w.back.Do("reload")
	w.back.await(w.t, "back to rejoin", connected)
	w.say(3)
	w.front.await(w.t, "the refusal", func(s cluster.Status) bool { return slices.Contains(s.Links[0].Stalled, "ears.news") })
	w.back.Edit(`["third.news"]`, `["ears.news", "third.news"]`)
	fails(w.t, w.back.Try("reload"), 0, "changed: mouth", "reload: front, spare")
	w.hear("once both hosts had the same file")
}
