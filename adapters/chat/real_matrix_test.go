//go:build real

package chat_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/porttest"
)

const dendriteConf = `version: 2
global: {server_name: chat.test, private_key: key.pem, disable_federation: true, jetstream: {storage_path: $DIR}}
client_api: {registration_disabled: false, rate_limiting: {enabled: false}}
app_service_api: {}
federation_api: {database: {connection_string: "file:federation.db"}}
key_server: {database: {connection_string: "file:keys.db"}}
media_api: {base_path: $DIR/media, database: {connection_string: "file:media.db"}}
mscs: {database: {connection_string: "file:mscs.db"}}
relay_api: {database: {connection_string: "file:relay.db"}}
room_server: {database: {connection_string: "file:rooms.db"}}
sync_api: {database: {connection_string: "file:sync.db"}}
user_api: {bcrypt_cost: 4, account_database: {connection_string: "file:accounts.db"}}
logging: [{type: std, level: error}]
`

// member is a person on the homeserver.
type member struct {
	t     *testing.T
	port  int
	token string
}

func (m member) call(method, path string, body object) object {
	m.t.Helper()
	url := fmt.Sprintf("http://127.0.0.1:%d/_matrix/client/v3%s", m.port, path)
	request := must(http.NewRequest(method, url, bytes.NewReader(must(json.Marshal(body)))))
	request.Header.Set("Authorization", "Bearer "+m.token)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		m.t.Fatal(err)
	}
	defer response.Body.Close()
	var result object
	if err := json.NewDecoder(response.Body).Decode(&result); err != nil || response.StatusCode != http.StatusOK {
		m.t.Fatalf("%s: %v %v", path, result, err)
	}
	return result
}

func signUp(t *testing.T, port int, name string) member {
	m := member{t: t, port: port}
	m.token = field(m.call("POST", "/register", object{"username": name, "password": rand.Text(), "auth": object{"type": "m.login.dummy"}}), "access_token")
	return m
}

func (m member) createRoom(options object) string {
	return field(m.call("POST", "/createRoom", options), "room_id")
}

func (m member) send(room string, content object) string {
	return field(m.call("PUT", "/rooms/"+room+"/send/m.room.message/"+rand.Text(), content), "event_id")
}

func mentioning(text string) object {
	return object{"msgtype": "m.text", "body": text, "m.mentions": object{"user_ids": []string{matrixBot}}}
}

// awaitAnswers waits until the bot has said exactly these texts in a room, and returns the events.
func (m member) awaitAnswers(room string, want ...string) (answers []any) {
	m.t.Helper()
	eventually(m.t, func() error {
		var got []string
		answers, _ = m.call("GET", "/rooms/"+room+"/messages?dir=b&limit=500", nil)["chunk"].([]any)
		slices.Reverse(answers)
		answers = slices.DeleteFunc(answers, func(e any) bool { return field(e, "sender") != matrixBot || field(e, "type") != "m.room.message" })
		for _, e := range answers {
			got = append(got, field(e, "content", "body"))
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("the bot said %.100q, want %.100q", got, want)
		}
		return nil
	})
	return answers
}

func startDendrite(l lab, port int) (stop func()) {
	key := &pem.Block{Type: "MATRIX PRIVATE KEY", Headers: map[string]string{"Key-ID": "ed25519:test"}, Bytes: make([]byte, 32)}
	l.write("key.pem", string(pem.EncodeToMemory(key)))
	stop = l.run("dendrite", "-config", l.write("dendrite.yaml", dendriteConf), "-really-enable-open-registration", "-http-bind-address", fmt.Sprint("127.0.0.1:", port))
	awaitPort(l.t, port)
	return stop
}

func TestRealMatrixGroup(t *testing.T) {
	l, port := newLab(t), porttest.Port(t)
	stop := startDendrite(l, port)
	alice, bob, bot := signUp(t, port, "alice"), signUp(t, port, "bob"), signUp(t, port, "bot")
	room := alice.createRoom(object{"preset": "public_chat"})
	bob.call("POST", "/rooms/"+room+"/join", object{})
	alice.send(room, mentioning("backlog"))
	time.Sleep(7 * time.Second) // what is said just before the first start is no backlog

	a := startReal(t, "http", port, bot.token, nil, fmt.Sprintf("service = 'matrix'\nusers = ['@alice:chat.test']\nrooms = [%q]", room))
	if err := a.Probe(t.Context()); err != nil {
		t.Fatal(err)
	}
	alice.send(room, object{"msgtype": "m.text", "body": "small talk"})
	bob.send(room, mentioning("a stranger"))
	root := alice.send(room, mentioning("first"))
	a.hear("first")
	equal(t, a.strangers, "@bob:chat.test")

	var want []string
	for i := range 130 {
		want = append(want, fmt.Sprint("while stopped ", i))
		content := mentioning(want[i])
		content["m.relates_to"] = object{"rel_type": "m.thread", "event_id": root}
		alice.send(room, content)
	}
	a.restart()
	event := a.hear(want...)[0]

	reply := replyTo(event, a.Split(strings.Repeat("'a.b/\x01 ", 2000))[0]) // the most that escaping can add
	if err := a.Reply(t.Context(), reply); err != nil {
		t.Fatal(err)
	}
	answer := alice.awaitAnswers(room, reply.Text)[0]
	equal(t, []string{field(answer, "content", "msgtype"), field(answer, "content", "m.relates_to", "event_id")}, "m.notice", root)

	stop() // Dendrite forgets its transaction ids
	startDendrite(l, port)
	reply.Repeat = true
	eventually(t, func() error { return a.Reply(t.Context(), reply) })
	a.answer(event, "the end")
	alice.awaitAnswers(room, reply.Text, "the end")
}

func TestRealMatrixDirectChat(t *testing.T) {
	port := porttest.Port(t)
	startDendrite(newLab(t), port)
	alice, eve, bot := signUp(t, port, "alice"), signUp(t, port, "eve"), signUp(t, port, "bot")
	a := startReal(t, "http", port, bot.token, nil, "service = 'matrix'\nusers = ['@alice:chat.test']")
	a.seen = map[string]bool{} // Dendrite can send a newly joined room's history twice
	invitation := object{"is_direct": true, "invite": []string{matrixBot}, "preset": "trusted_private_chat"}
	waiting := eve.createRoom(invitation)
	room := alice.createRoom(invitation)
	alice.send(room, object{"msgtype": "m.text", "body": "before you joined"})
	event := a.hear("before you joined")[0]
	if !event.Direct || !slices.Contains(a.strangers, "@eve:chat.test") {
		t.Errorf("got %+v, and the strangers %q", event, a.strangers)
	}
	equal(t, []string{fmt.Sprint(bot.call("GET", "/joined_rooms", nil)["joined_rooms"])}, "["+room+"]")

	working, done := context.WithCancel(t.Context())
	go a.Working(working, event)
	eventually(t, func() error {
		if news := fmt.Sprint(alice.call("GET", "/sync", nil)); !strings.Contains(news, "user_ids:["+matrixBot+"]") {
			return fmt.Errorf("nobody is typing in %s", news)
		}
		return nil
	})
	done()
	a.answer(event, "hello")
	alice.awaitAnswers(room, "hello")

	alice.call("PUT", "/rooms/"+room+"/send/m.room.encrypted/1", object{"algorithm": "m.megolm.v1.aes-sha2", "ciphertext": "AAAA"})
	a.hear("[Sent an encrypted message, which this agent cannot read.]")

	alice.call("POST", "/rooms/"+room+"/invite", object{"user_id": "@eve:chat.test"})
	eventually(t, func() error {
		if members := fmt.Sprint(bot.call("GET", "/rooms/"+room+"/members", nil)); !strings.Contains(members, "@eve") {
			return fmt.Errorf("the invitation is not in %s", members)
		}
		return nil
	})
	wantOutcome(t, a.Reply(t.Context(), replyTo(event, "no longer private")), adapters.Rejected)

	a.settings = settings(a.settings.Pin, "service = 'matrix'\nusers = ['@eve:chat.test']", true)
	a.restart()
	eve.send(waiting, object{"msgtype": "m.text", "body": "listed at last"})
	a.hear("listed at last")

	alice.call("PUT", "/rooms/"+room+"/state/m.room.encryption", object{"algorithm": "m.megolm.v1.aes-sha2"})
	listed := startReal(t, "http", port, bot.token, nil, fmt.Sprintf("service = 'matrix'\nrooms = [%q]", room))
	wantError(t, listed.Probe(t.Context()), "is encrypted")
}
