//go:build real

package hosts

import (
	"slices"
	"testing"

	"github.com/bulkhead/bulkhead/internal/fleettest"
	"github.com/bulkhead/bulkhead/internal/supervisor/cluster"
)

// steady has the supervisors join a cluster that is up.
func steady(t *testing.T) *world {
	w := newWorld(t)
	w.startNodes()
	w.front.Start()
	w.back.Start()
	w.front.await(t, "front to join", connected)
	w.back.await(t, "back to join", connected)
	return w
}

func TestRealNothingIsLostWhenAServerDies(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.front.Start()
	w.back.Start()
	w.say(5)
	w.desk.Say(42, "How much holiday?")
	w.front.await(t, "the messages to wait", func(s cluster.Status) bool { return s.Links[0].Waiting == 6 })
	contains(t, w.front.Do("status"), "NOT CONNECTED", string(cluster.Unreachable), "waiting to go to back: 6")
	w.startNodes()
	w.hear("once the cluster was up")
	contains(t, w.desk.WaitSent(1)[0].Text, "thirty days")

	victim := w.leader("from-front")
	w.say(40)
	w.mouth.WaitSent(8)
	victim.kill()
	w.say(10)
	w.hear("with the stream's leader dead")

	// What the cluster has taken is in its hands alone when it dies.
	w.back.Kill()
	w.say(10)
	fleettest.Eventually(t, "the cluster to hold the notes", func() bool { return w.held("from-front") >= 10 })
	w.front.Kill()
	for _, n := range w.nodes {
		n.kill()
	}
	w.startNodes()
	w.back.Start()
	w.hear("after every process was killed")
	fleettest.Equal(t, "replies", len(w.desk.Sent()), 1)
}

func TestRealNothingIsLostWhenALinkIsCut(t *testing.T) {
	t.Parallel()
	w := steady(t)
	w.say(30)
	w.mouth.WaitSent(3)
	w.back.link.sever()
	w.say(cluster.Depth + 20)
	w.front.await(t, "the cluster to fill", func(s cluster.Status) bool { return slices.Contains(s.Links[0].Stalled, "ears.news") })
	contains(t, w.front.Do("status"), "back is not taking ears.news")
	w.front.link.sever()
	w.desk.Say(42, "How much holiday?")
	for _, h := range []host{w.back, w.front} {
		h.await(t, "the cut to be noticed", func(s cluster.Status) bool { return !s.Connected })
		h.link.heal()
	}
	w.hear("after the links healed")
	contains(t, w.desk.WaitSent(1)[0].Text, "thirty days")

	for _, h := range []host{w.back, w.front} {
		for _, agent := range h.Agents() {
			fleettest.Equal(t, agent.Name+"'s restarts", agent.Restarts, 0)
		}
		contains(t, h.link.overheard(), `"tls_required":true`)
		lacks(t, h.link.overheard(), "note-", "holiday", "CONNECT")
		lacks(t, h.Log(), "note-", "holiday")
		lacks(t, h.Log()+h.Stored("data")+h.Do("status", "--json"), w.keys["front"], w.keys["back"])
	}
}
