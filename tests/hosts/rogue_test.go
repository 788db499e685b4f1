//go:build real

package hosts

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/bulkhead/bulkhead/internal/fleettest"
	"github.com/bulkhead/bulkhead/internal/supervisor/cluster"
)

func (w *world) dial(options ...nats.Option) (*nats.Conn, error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(w.ca))
	var servers []string
	for _, n := range w.nodes {
		servers = append(servers, n.client)
	}
	return nats.Connect(strings.Join(servers, ","), append(options,
		nats.Secure(&tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}), nats.Timeout(fleettest.Patience))...)
}

// as returns a raw client with a host's key.
func (w *world) as(host string) *nats.Conn {
	key, err := nkeys.FromSeed([]byte(w.keys[host]))
	must(w.t, err)
	public, err := key.PublicKey()
	must(w.t, err)
	conn, err := w.dial(nats.Nkey(public, key.Sign))
	must(w.t, err)
	w.t.Cleanup(conn.Close)
	return conn
}

// stream describes one of back's streams.
func (w *world) stream(name string) (info *jetstream.StreamInfo) {
	conn := w.as("back")
	defer conn.Close()
	streams, err := jetstream.New(conn)
	must(w.t, err)
	fleettest.Eventually(w.t, "a leader for "+name, func() bool {
		stream, err := streams.Stream(w.t.Context(), name)
		if err == nil {
			info = stream.CachedInfo()
		}
		return err == nil && info.Cluster.Leader != ""
	})
	fleettest.Equal(w.t, "replicas", info.Config.Replicas, 3)
	return info
}

func (w *world) held(stream string) uint64 { return w.stream(stream).State.Msgs }

func (w *world) leader(stream string) *node {
	name := w.stream(stream).Cluster.Leader
	return w.nodes[slices.IndexFunc(w.nodes, func(n *node) bool { return n.name == name })]
}

func envelope(n int, text string) []byte {
	return fmt.Appendf(nil, `{"v":1,"id":"%032x","trace":"%032x","hops":1,"text":%q}`, n, n, text)
}

const (
	own    = "hosts.spare.back.out.third.news"
	victim = "hosts.front.back.out.ears.news"
)

func (w *world) aRogueHostActsOnlyAsItsOwnAgents() {
	t := w.t
	// An agent has no key at all.
	if _, err := w.dial(nats.UserInfo("ears", "ears")); !errors.Is(err, nats.ErrAuthorization) {
		t.Fatalf("connecting with no host's key gave %v", err)
	}
	rogue, heard := w.as("spare"), make(chan *nats.Msg, 10_000)
	_, err := rogue.ChanSubscribe(">", heard)
	must(t, err)

	// The notes wait in the cluster while the rogue tries to read, forge and remove them.
	w.back.Stop()
	w.say(3)
	fleettest.Eventually(t, "the cluster to hold the notes", func() bool { return w.held("from-front") >= 3 })
	for _, message := range attempts() {
		must(t, rogue.PublishMsg(message))
	}
	for _, data := range [][]byte{[]byte("not an envelope"), envelope(9, "third's own news")} {
		_, err = rogue.Request(own, data, fleettest.Patience)
		must(t, err)
	}
	w.back.Start()
	w.hear("in spite of the rogue")
	w.mouth.WaitText("third's own news")
	w.back.await(t, "the malformed message", func(s cluster.Status) bool { return s.Links[1].Dropped == 1 })
	w.say(1)
	w.hear("afterwards")
	lacks(t, w.back.Stored("data/bus")+w.front.Stored("data/bus"), "forged")
	must(t, rogue.FlushTimeout(fleettest.Patience))
	var all strings.Builder
	for len(heard) > 0 {
		all.Write((<-heard).Data)
	}
	contains(t, all.String(), "stream not found")
	lacks(t, all.String(), "note-")
}

func attempts() []*nats.Msg {
	ack := fmt.Sprintf("$JS.ACK.from-front.courier.1.%d.1.%d.0", 4, time.Now().UnixNano())
	messages := []*nats.Msg{
		// The server's replies go where the rogue says.
		{Subject: own, Reply: victim, Data: envelope(1, "a reply is due")},
		{Subject: own, Reply: ack, Data: envelope(2, "a reply is due")},
		{Subject: own, Data: envelope(3, "forged"), Header: nats.Header{"Nats-Schedule": {"@every 1s"}, "Nats-Schedule-Target": {victim}}},
		{Subject: own, Data: envelope(4, "forged"), Header: nats.Header{"Nats-Rollup": {"all"}}},
		{Subject: ack, Data: []byte("+TERM")},
	}
	for _, subject := range []string{victim, "hosts.spare.back.out.ears.news", "hosts.spare.back.out.third.other", "hosts.spare.front.out.library.answers.desk", "out.ears.news"} {
		messages = append(messages, &nats.Msg{Subject: subject, Data: envelope(5, "forged")})
	}
	for call, body := range map[string]string{
		"CONSUMER.MSG.NEXT.from-front.courier": `{"batch":9}`,
		"CONSUMER.RESET.from-front.courier":    "",
		"CONSUMER.DELETE.from-front.courier":   "",
		"STREAM.MSG.GET.from-front":            `{"last_by_subj":"` + victim + `"}`,
		"STREAM.PURGE.from-front":              "",
		"STREAM.DELETE.from-front":             "",
		"STREAM.CREATE.copy":                   `{"name":"copy","mirror":{"name":"from-front"}}`,
		"STREAM.CREATE.net":                    `{"name":"net","subjects":["` + victim + `"]}`,
	} {
		messages = append(messages, &nats.Msg{Subject: "$JS.API." + call, Reply: "loot", Data: []byte(body)})
	}
	return messages
}
