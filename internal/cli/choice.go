package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// choice is a flag that takes one of a few words.
type choice struct {
	value   string
	allowed []string
}

// choiceFlag adds a flag whose default is the first allowed word.
func choiceFlag(cmd *cobra.Command, name, short, usage string, allowed ...string) *string {
	c := &choice{allowed[0], allowed}
	cmd.Flags().VarP(c, name, short, usage+": "+strings.Join(allowed, ", "))
	completeFlag(cmd, name, func() []string { return allowed })
	return &c.value
}

// outputFlag adds -o, which takes text, json and any further formats.
func outputFlag(cmd *cobra.Command, further ...string) *string {
	return choiceFlag(cmd, "output", "o", "the format", append([]string{"text", "json"}, further...)...)
}

func (c *choice) Type() string   { return "string" }
func (c *choice) String() string { return c.value }

func (c *choice) Set(text string) error {
	if !slices.Contains(c.allowed, text) {
		return fmt.Errorf("it must be one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = text
	return nil
}
