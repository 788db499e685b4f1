// Package recipes writes a working, commented fleet for a common job.
//
// It never replaces a file, and never writes a secret. What only the operator can
// know, such as a room's id, is marked CHANGE ME, with a stand-in that reaches nobody.
package recipes

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/strict"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/pinned"
)

// Answers is what the operator chose. An empty field takes its default.
type Answers struct {
	Recipe                     string
	Chat, ChatURL, User, Room  string
	Model, ModelURL, ModelName string
	Feeds                      []string
	Tracker                    string
}

// Draft is a fleet that is ready to be written. The templates read its fields.
type Draft struct {
	Answers
	API, ChatSecret, ModelSecret string
	TrustedHost                  string // the model's, if TRUSTED_LLM_HOSTS must list it
	Sources                      []source
	GitHub                       bool
	// Unset marks the answers for which a stand-in is written.
	Unset struct{ ChatURL, Room, Tracker bool }

	// Installation is set by Write, for a fleet that a systemd unit will run.
	Installation fleet.Installation

	recipe Recipe
}

type source struct{ Name, Pin, Call string }

// Find returns the choice of that name, or for "" the first.
func Find[C Choice](what, name string, choices []C) (C, error) {
	var names []string
	for _, choice := range choices {
		label, _ := choice.Label()
		if name == "" || strings.EqualFold(name, label) {
			return choice, nil
		}
		names = append(names, label)
	}
	return choices[0], fmt.Errorf("there is no %s %q; %s", what, name, strict.Suggest(name, names))
}

// New checks the answers and fills in the defaults.
func New(answers Answers) (*Draft, error) {
	recipe, badRecipe := Find("recipe", answers.Recipe, Recipes)
	chat, badChat := Find("chat service", answers.Chat, Chats)
	model, badModel := Find("kind of model", answers.Model, Models)
	if err := errors.Join(badRecipe, badChat, badModel); err != nil {
		return nil, err
	}
	d := &Draft{Answers: answers, recipe: recipe}
	d.Recipe, d.Chat, d.Model = recipe.Name, chat.Name, model.Name
	if err := errors.Join(d.chooseChat(chat), d.chooseModel(model), d.chooseFeeds(), d.chooseTracker()); err != nil {
		return nil, err
	}
	return d, nil
}

func (d *Draft) chooseChat(chat Chat) error {
	if chat.Name == "terminal" {
		if d.ChatURL+d.User+d.Room != "" {
			return errors.New("the terminal has no URL, users or rooms; choose a service with --chat")
		}
		d.ChatURL = chat.URL
		return nil
	}
	if d.User == "*" || chat.Name == "mastodon" && slices.Contains([]string{"public", "unlisted"}, strings.ToLower(d.Room)) {
		return errors.New("no recipe is for a public chat, since each reads your own files; name a user and a closed room")
	}
	d.Unset.ChatURL = chat.SelfHosted && d.ChatURL == ""
	d.ChatURL, d.ChatSecret = cmp.Or(d.ChatURL, chat.URL), chat.secret
	if d.recipe.posts && d.Room == "" && chat.UserIsRoom {
		d.Room = d.User
	}
	if d.recipe.posts && d.Room == "" {
		d.Room, d.Unset.Room = chat.room, true
	}
	return checkURL("the chat's URL", d.ChatURL)
}

func (d *Draft) chooseModel(model Model) error {
	d.API, d.ModelSecret = model.api, model.secret
	if model.api == "keyword" {
		if d.ModelURL+d.ModelName != "" {
			return errors.New("the keyword model has no URL or name; choose another with --model")
		}
		return nil
	}
	d.ModelURL, d.ModelName = cmp.Or(d.ModelURL, model.URL), cmp.Or(d.ModelName, model.Model)
	parsed, err := url.Parse(d.ModelURL)
	if bad := checkURL("the model's URL", d.ModelURL); bad != nil || err != nil {
		return cmp.Or(bad, err)
	}
	if pinned.CheckModelHost(d.ModelURL, "") != nil {
		d.TrustedHost = parsed.Hostname()
	}
	return pinned.CheckModelName(d.ModelName)
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func (d *Draft) chooseFeeds() error {
	if d.Recipe != "brief" && len(d.Feeds) > 0 {
		return errors.New("only the brief recipe has feeds; remove --feed")
	}
	if d.Recipe == "brief" && len(d.Feeds) == 0 {
		d.Feeds = []string{DefaultFeed}
	}
	for i, feed := range d.Feeds {
		pin, query, hasQuery := strings.Cut(feed, "?")
		address, _, err := pinned.Address(pin)
		if err != nil {
			return fmt.Errorf("a feed's URL: %w", err)
		}
		host := strings.TrimPrefix(strings.ToLower(address[:strings.LastIndex(address, ":")]), "www.")
		name := "feed-" + notInName.ReplaceAllString(host, "-")
		s := source{Name: strings.TrimRight(name[:min(len(name), 27)], "-"), Pin: pin, Call: "GET"}
		if slices.ContainsFunc(d.Sources, func(other source) bool { return other.Name == s.Name }) {
			s.Name += fmt.Sprintf("_%d", i+1)
		}
		if hasQuery {
			s.Call += " ?" + query
		}
		d.Sources = append(d.Sources, s)
	}
	return nil
}

func (d *Draft) chooseTracker() error {
	if d.Recipe != "triage" {
		if d.Tracker != "" {
			return errors.New("only the triage recipe has a tracker; remove --tracker")
		}
		return nil
	}
	d.Unset.Tracker = d.Tracker == ""
	d.Tracker = strings.TrimSuffix(strings.TrimRight(cmp.Or(d.Tracker, exampleTracker), "/"), ".git")
	repository, err := url.Parse(d.Tracker)
	if bad := checkURL("the tracker's URL", d.Tracker); bad != nil || err != nil {
		return cmp.Or(bad, err)
	}
	// The address of a repository's page stands for that of its API.
	switch isPage := strings.Count(repository.Path, "/") == 2; {
	case isPage && repository.Host == "github.com":
		d.Tracker = "https://api.github.com/repos" + repository.EscapedPath()
	case isPage:
		d.Tracker = repository.Scheme + "://" + repository.Host + "/api/v1/repos" + repository.EscapedPath()
	case !strings.Contains(repository.Path, "/repos/"):
		return errors.New("the tracker's URL must name one repository, such as https://git.example.org/acme/shop")
	}
	d.GitHub = strings.HasPrefix(d.Tracker, "https://api.github.com/")
	return nil
}

func checkURL(what, address string) error {
	if _, _, err := pinned.Address(address); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}

// Secrets names the environment variables that the fleet needs.
func (d *Draft) Secrets() []string {
	names := []string{d.ChatSecret, d.ModelSecret}
	if d.Tracker != "" {
		names = append(names, "FORGE_TOKEN")
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// Try says what to do first in the running fleet.
func (d *Draft) Try() string { return d.recipe.try }

// Lacks says what the chosen model cannot do in this fleet, or is empty.
func (d *Draft) Lacks() string {
	if d.API != "keyword" {
		return ""
	}
	return d.recipe.needsLLM
}
