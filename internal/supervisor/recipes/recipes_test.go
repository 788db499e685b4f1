package recipes

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/pelletier/go-toml/v2"
	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
)

func TestAskFillsOnlyWhatIsOpen(t *testing.T) {
	var said strings.Builder
	got := Answers{User: "42"}
	if err := Ask(strings.NewReader("2\nhttps://a.example/f https://b.example/f\ntelgram\ntelegram\nollama\n\nmine\n"), &said, &got); err != nil {
		t.Fatal(err)
	}
	want := Answers{
		Recipe: "brief", Feeds: []string{"https://a.example/f", "https://b.example/f"}, Chat: "telegram", User: "42",
		Model: "ollama", ModelURL: "http://localhost:11434", ModelName: "mine",
	}
	if diff := cmp.Diff(want, got); diff != "" || !strings.Contains(said.String(), `did you mean "telegram"`) {
		t.Errorf("%s\n%s", diff, said.String())
	}
	if err := Ask(strings.NewReader("notes\n"), io.Discard, &Answers{}); err == nil {
		t.Error("input that ended early was accepted")
	}
}

func TestEveryCombinationLoadsWithoutAWarning(t *testing.T) {
	t.Setenv("TRUSTED_LLM_HOSTS", "api.openai.com,api.anthropic.com")
	t.Setenv("SSL_CERT_FILE", "recipes_test.go") // any file will do, so that the host needs no bundle
	for _, recipe := range Recipes {
		dir := t.TempDir()
		for _, chat := range Chats {
			for _, model := range Models {
				draft, err := New(Answers{Recipe: recipe.Name, Chat: chat.Name, Model: model.Name})
				if err != nil {
					t.Fatal(err)
				}
				path := filepath.Join(dir, chat.Name+"-"+model.Name+".toml")
				if _, err := draft.Write(path); err != nil {
					t.Fatal(err)
				}
				if f, err := fleet.Load(path); err != nil {
					t.Error(err)
				} else if len(f.Warnings) > 0 {
					t.Error(f.Warnings)
				}
			}
		}
	}
}

// An id is learned from the running fleet, so the commented lines must work without one.
func TestTheCommentOnTelegramGivesWhatTheFlagWould(t *testing.T) {
	type desk struct {
		Pin, Secret string
		Adapter     struct{ Users, Rooms []string }
	}
	uncomment := strings.NewReplacer("pin = \"terminal\"\n", "", "# pin =", "pin =", "# secret =", "secret =", "# adapter =", "adapter =")
	deskOf := func(answers Answers, edit *strings.Replacer) desk {
		draft, err := New(answers)
		if err != nil {
			t.Fatal(err)
		}
		var file struct{ Agents struct{ Desk desk } }
		text, err := draft.Text()
		if err == nil {
			err = toml.Unmarshal([]byte(edit.Replace(string(text))), &file)
		}
		if err != nil {
			t.Fatal(err)
		}
		return file.Agents.Desk
	}
	for _, recipe := range Recipes {
		want := deskOf(Answers{Recipe: recipe.Name, Chat: "telegram"}, strings.NewReplacer())
		if diff := cmp.Diff(want, deskOf(Answers{Recipe: recipe.Name}, uncomment), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s: %s", recipe.Name, diff)
		}
	}
}

func TestAFolderIsNoPlaceForTheFile(t *testing.T) {
	dir := t.TempDir()
	for _, path := range []string{dir, dir + "/new/", ""} {
		if err := Vacant(path); err == nil || !strings.HasSuffix(err.Error(), "-f "+filepath.Join(path, "fleet.toml")) {
			t.Errorf("%q: got %v", path, err)
		}
	}
}

func TestAnAnswerStaysOneString(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		user := "@" + rapid.String().Draw(t, "user")
		draft, err := New(Answers{Chat: "matrix", User: user})
		if err != nil {
			t.Fatal(err)
		}
		var file struct {
			Agents map[string]struct{ Adapter struct{ Users []string } }
		}
		text, err := draft.Text()
		if err == nil {
			err = toml.Unmarshal(text, &file)
		}
		if diff := cmp.Diff([]string{user}, file.Agents["desk"].Adapter.Users); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
	})
}
