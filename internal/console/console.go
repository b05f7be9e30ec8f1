// Package console prints for people: lines and tables, in colour only on a terminal.
//
// Much of what is printed was written by a cloud or by a pod's owner. So text and style
// travel apart, as a [Span], and a control character in the text is shown, never obeyed.
package console

import (
	"encoding/json"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Style is how a terminal shows a span.
type Style string

// The styles, as ANSI parameters.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Span is a piece of one line.
type Span struct {
	text  string
	style Style
}

// Text makes a span. Line breaks and other control characters are spelled out.
func (s Style) Text(text string) Span {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return Span{safe.String(), s}
}

// Console is a place to print. It remembers the first failure, so that callers need not check each line.
type Console struct {
	to     io.Writer
	colour bool
	err    error
}

// New uses colour if to is a terminal, unless NO_COLOR is set or TERM is dumb.
func New(to io.Writer) *Console {
	file, ok := to.(*os.File)
	terminal := ok && term.IsTerminal(int(file.Fd()))
	return &Console{to: to, colour: terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// Write passes bytes on as they are, for formats that do their own escaping.
func (c *Console) Write(p []byte) (n int, err error) {
	if c.err == nil {
		n, c.err = c.to.Write(p)
	}
	return n, c.err
}

// Err is the first failure to write.
func (c *Console) Err() error { return c.err }

// Line prints one line.
func (c *Console) Line(spans ...Span) {
	var line strings.Builder
	for _, s := range spans {
		if c.colour && s.style != Plain && s.text != "" {
			line.WriteString("\x1b[" + string(s.style) + "m" + s.text + "\x1b[0m")
		} else {
			line.WriteString(s.text)
		}
	}
	_, _ = c.Write([]byte(strings.TrimRight(line.String(), " ") + "\n")) // see Err
}

// Table prints rows in columns. text/tabwriter would count the colour codes as text.
func (c *Console) Table(rows [][]Span) {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell.text))
		}
	}
	for _, row := range rows {
		var spans []Span
		for i, cell := range row {
			spans = append(spans, cell, Span{text: strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell.text)+2)})
		}
		c.Line(spans...)
	}
}

// Header is a table's first row.
func Header(names ...string) []Span {
	row := make([]Span, len(names))
	for i, name := range names {
		row[i] = Dim.Text(name)
	}
	return row
}

// JSON prints a value for programs.
func JSON[T any](c *Console, value T) error {
	encoder := json.NewEncoder(c)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
