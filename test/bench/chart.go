package main

import (
	"fmt"
	"html"
	"os"
	"strings"
)

var colours = map[string]string{lastcall: "#1a7f5a", tuned: "#8c959f", nth: "#c4cad1"}

// draw writes the charted rows as bars, in two columns. Each row has its own scale.
func (r *results) draw(path string) error {
	const width, longest, line, panel = 420, 220, 20, 100
	var body strings.Builder
	panels := 0
	for _, row := range r.rows {
		if !row.chart || len(row.samples[tuned]) == 0 {
			continue
		}
		x, y := 20+panels%2*width, 30+panels/2*panel
		panels++
		fmt.Fprintf(&body, `<text x="%d" y="%d" font-weight="bold">%s</text>`+"\n", x, y, html.EscapeString(row.title))
		most := 0.0
		for _, samples := range row.samples {
			most = max(most, median(samples))
		}
		for _, who := range []string{lastcall, tuned, nth} {
			if len(row.samples[who]) == 0 {
				continue
			}
			y += line
			value := median(row.samples[who])
			label, length := row.text(value), max(int(longest*value/most), 1)
			if value >= spotNotice.Seconds() {
				label = "not in " + label
			}
			fmt.Fprintf(&body, `<text x="%d" y="%d">%s</text><rect x="%d" y="%d" width="%d" height="14" fill="%s"/><text x="%d" y="%d">%s</text>`+"\n",
				x, y, who, x+80, y-12, length, colours[who], x+86+length, y, label)
		}
	}
	if panels == 0 {
		return fmt.Errorf("there is nothing to draw in %s: the chart compares with a peer", path)
	}
	svg := fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, 2*width+20, 20+(panels+1)/2*panel, body.String())
	return os.WriteFile(path, []byte(svg), 0o644)
}
