package recipes

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// interview asks until the input ends, and then keeps the error.
type interview struct {
	in  *bufio.Scanner
	out io.Writer
	err error
}

// Ask asks a person for the answers that are still empty.
func Ask(in io.Reader, out io.Writer, a *Answers) error {
	i := &interview{in: bufio.NewScanner(in), out: out}
	recipe := choose(i, "recipe", &a.Recipe, Recipes)
	if recipe.Name == "brief" && len(a.Feeds) == 0 {
		a.Feeds = strings.Fields(i.line("Feeds, with spaces between them", DefaultFeed))
	}
	if recipe.Name == "triage" {
		i.fill(&a.Tracker, "The repository's address", "")
	}
	if chat := choose(i, "chat service", &a.Chat, Chats); chat.Name != "terminal" {
		if chat.SelfHosted {
			i.fill(&a.ChatURL, "The server, such as "+chat.URL, "")
		}
		i.fill(&a.User, "Your id on "+chat.Name, "")
		if recipe.posts && !chat.UserIsRoom {
			i.fill(&a.Room, "The id of the room to post in", "")
		}
	}
	if model := choose(i, "kind of model", &a.Model, Models); model.URL != "" {
		i.fill(&a.ModelURL, "The model's server", model.URL)
		i.fill(&a.ModelName, "The model's name", model.Model)
	}
	return i.err
}

func choose[C Choice](i *interview, what string, answer *string, choices []C) C {
	if *answer != "" {
		chosen, err := Find(what, *answer, choices)
		i.err = cmp.Or(i.err, err)
		return chosen
	}
	first, _ := choices[0].Label()
	for n, choice := range choices {
		if name, about := choice.Label(); i.err == nil {
			fmt.Fprintln(i.out, strings.TrimSpace(fmt.Sprintf("%d. %-10s %s", n+1, name, about)))
		}
	}
	for {
		reply := i.line("Which "+what+"?", first)
		if n, err := strconv.Atoi(reply); err == nil && n >= 1 && n <= len(choices) {
			reply, _ = choices[n-1].Label()
		}
		chosen, err := Find(what, reply, choices)
		if err == nil {
			*answer = reply
			return chosen
		}
		fmt.Fprintln(i.out, err)
	}
}

func (i *interview) fill(answer *string, question, standard string) {
	if *answer == "" {
		*answer = i.line(question, standard)
	}
}

func (i *interview) line(question, standard string) string {
	if i.err != nil {
		return standard
	}
	fmt.Fprintf(i.out, "%s [%s] ", question, cmp.Or(standard, "fill in later"))
	defer fmt.Fprintln(i.out)
	if !i.in.Scan() {
		i.err = cmp.Or(i.in.Err(), errors.New("the questions were not answered, so nothing was written"))
		return standard
	}
	return cmp.Or(strings.TrimSpace(i.in.Text()), standard)
}
