//go:build linux

package bench

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/faketelegram"
	"github.com/bulkhead/bulkhead/internal/fleettest"
	"github.com/bulkhead/bulkhead/internal/model/modeltest"
)

// bareBotEnv makes this test binary the bare loop, for the Telegram at that URL.
const bareBotEnv = "BULKHEAD_BENCH_BARE_BOT"

// BenchmarkChatReply times a message until its reply arrives, by turns for a fleet and
// for a bare process that makes the same HTTP calls and four syncs.
func BenchmarkChatReply(b *testing.B) {
	const messages = 1000
	model, ours, bare := modeltest.Start(b, echo), faketelegram.Start(b), faketelegram.Start(b)
	ours.Unlimited()
	bare.Unlimited()
	f := fleettest.New(b, fmt.Sprintf(`version = 1
models.main = { api = "openai", url = %q, name = "instant" }
[agents.desk]
run = "agent-chat"
pin = %q
secret = "TOKEN"
model = "main"
adapter = { service = "telegram", users = ["42"] }
limits = { sends_per_second = 100000, tokens_per_day = 1_000_000_000 }
`, model.URL, ours.URL), "TOKEN="+faketelegram.Token).Start()
	processes(b, f)

	exchange := func(telegram *faketelegram.Server, n int) time.Duration {
		// Each bot finishes its last record and is polling again before the clock starts.
		time.Sleep(3 * time.Millisecond)
		began := time.Now()
		telegram.Say(42, fmt.Sprint("message ", n))
		return telegram.WaitSent(n + 1)[n].At.Sub(began)
	}
	// The bare loop sends the model the same bytes as a turn with a full history does.
	const warm = 20
	for n := range warm {
		exchange(ours, n)
	}
	f.Write("request.json", string(model.Requests()[warm-1].Body))
	bot := exec.Command(os.Args[0], model.URL, f.Dir)
	bot.Env, bot.Stderr = []string{bareBotEnv + "=" + bare.URL}, os.Stderr
	must(b, bot.Start())
	defer func() { _ = errors.Join(bot.Process.Kill(), bot.Wait()) }()

	var fleet, floor []time.Duration
	for b.Loop() {
		for range messages {
			fleet = append(fleet, exchange(ours, warm+len(fleet)))
			floor = append(floor, exchange(bare, len(floor)))
		}
	}
	b.ReportMetric(float64(median(fleet).Microseconds()), "µs/reply")
	b.ReportMetric(float64(median(floor).Microseconds()), "µs/bare")
	b.ReportMetric(float64(median(fleet))/float64(median(floor)), "×bare")
}

// bareBot is the floor: it parses no more than it must, and keeps no state.
func bareBot(telegram, model, dir string) error {
	request, err := os.ReadFile(filepath.Join(dir, "request.json"))
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(dir, "bare.log"))
	if err != nil {
		return err
	}
	record := func() error { return appendSynced(log) }
	telegram += "/bot" + faketelegram.Token
	for offset := 0; ; {
		var updates struct {
			Result []struct {
				ID int `json:"update_id"`
			}
		}
		if err := post(telegram+"/getUpdates", fmt.Appendf(nil, `{"offset":%d,"timeout":25}`, offset), &updates); err != nil {
			return err
		}
		for _, update := range updates.Result {
			offset = update.ID + 1
			err := errors.Join(record(), post(model+"/chat/completions", request, &struct{}{}), record(), record(),
				post(telegram+"/sendMessage", []byte(`{"chat_id":42,"text":"re: message"}`), &struct{}{}), record())
			if err != nil {
				return err
			}
		}
	}
}

var line = []byte(strings.Repeat("x", 299) + "\n")

func appendSynced(log *os.File) error {
	_, err := log.Write(line)
	return errors.Join(err, log.Sync())
}

func post[T any](url string, body []byte, into *T) error {
	response, err := http.Post(url, "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, answer)
	}
	return errors.Join(err, json.Unmarshal(answer, into))
}
