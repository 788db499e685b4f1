package mastodon

import (
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/k3a/html2text"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/rest"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/service"
)

type state struct {
	Account string `json:"account"`
	Last    string `json:"last"` // a notification's id
}

type notification struct {
	ID      string    `json:"id"`
	Type    string    `json:"type"`
	At      time.Time `json:"created_at"`
	Account account   `json:"account"`
	Status  struct {
		ID         string     `json:"id"`
		Content    string     `json:"content"`
		Visibility string     `json:"visibility"`
		Media      []struct{} `json:"media_attachments"`
	} `json:"status"`
}

func (c *client) Fetch(ctx context.Context, from service.Position) (service.Page, error) {
	home, err := c.identify(ctx)
	if err != nil {
		return service.Page{}, err
	}
	at, err := service.StateOf[state](from)
	if err != nil {
		return service.Page{}, err
	}
	if at.Account != home.Self.ID {
		last, err := c.lastBefore(ctx, c.api.ServerTime(from.Since))
		if err != nil {
			return service.Page{}, err
		}
		at = state{Account: home.Self.ID, Last: last}
	}
	found, err := c.mentions(ctx, "min_id", at.Last)
	if err != nil {
		return service.Page{}, err
	}
	var page service.Page
	for _, n := range found {
		at.Last = n.ID
		if n.Type == "mention" {
			page.Messages = append(page.Messages, c.translate(home, n))
		}
	}
	return page.At(at)
}

// mentions returns the page of notifications next to an id, oldest first.
func (c *client) mentions(ctx context.Context, bound, id string) ([]notification, error) {
	if err := c.polls.Wait(ctx); err != nil {
		return nil, err
	}
	query := url.Values{"types[]": {"mention"}, "limit": {"40"}}
	if id != "" {
		query.Set(bound, id)
	}
	var found []notification
	err := c.api.Do(ctx, rest.Call{Path: "/v1/notifications", Query: query}, &found)
	slices.SortFunc(found, func(a, b notification) int { return service.CompareIDs(a.ID, b.ID) })
	return found, err
}

// lastBefore returns the id at which the backlog ends.
func (c *client) lastBefore(ctx context.Context, since time.Time) (string, error) {
	for before := ""; ; {
		found, err := c.mentions(ctx, "max_id", before)
		if err != nil || len(found) == 0 || found[0].ID == before {
			return "0", err
		}
		for _, n := range slices.Backward(found) {
			if n.At.Before(since) {
				return n.ID, nil
			}
		}
		before = found[0].ID
	}
}

func (c *client) translate(home instance, n notification) service.Message {
	sender := fold(n.Account.Acct)
	if !strings.Contains(sender, "@") {
		sender += "@" + fold(home.Domain)
	}
	event := adapters.Event{
		ID: n.Status.ID, Text: plainText(n.Status.Content, home.Self.Acct),
		Sender: sender, Room: sender, Conversation: sender, Direct: true, ReplyTo: n.Status.ID + " " + sender,
	}
	if room := c.openRoom(n.Status.Visibility); room != "" {
		event.Room, event.Conversation, event.Direct = room, room+"/"+sender, false
	}
	message := service.Message{Event: event, Bot: n.Account.Bot || n.Account.ID == home.Self.ID, Addressed: true}
	if len(n.Status.Media) > 0 {
		message.Attachment = "a file"
	}
	return message
}

// openRoom returns the widest listed room that is no wider than a post, if there is
// one. The bot's followers are not the sender's, so a followers-only post has none.
func (c *client) openRoom(visibility string) string {
	switch {
	case visibility == public && c.config.Lists(public):
		return public
	case (visibility == public || visibility == unlisted) && c.config.Lists(unlisted):
		return unlisted
	default:
		return ""
	}
}

// anchorTag matches the tags of a link. Its text is the whole address, name or hashtag.
var anchorTag = regexp.MustCompile(`</?a(?:\s[^>]*)?>`)

// plainText converts a post from HTML, without the mention of self that leads it.
func plainText(content, self string) string {
	text := html2text.HTML2TextWithOptions(anchorTag.ReplaceAllString(content, ""), html2text.WithUnixLineBreaks())
	text = strings.TrimSpace(text)
	if words := strings.Fields(text); len(words) > 0 && strings.EqualFold(words[0], "@"+self) {
		return strings.TrimSpace(text[len(words[0]):])
	}
	return text
}
