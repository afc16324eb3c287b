package why

import (
	"fmt"
	"strings"
)

// A style is the parameter of a terminal's Select Graphic Rendition.
type style string

const (
	bold   style = "1"
	faint  style = "2"
	red    style = "1;31"
	green  style = "32"
	yellow style = "1;33"
)

// Text renders a Report for people: for each cause its chain, its evidence, and its fix.
func (r *Report) Text(colour bool) string {
	var out strings.Builder
	paint := func(s style, text string) string {
		if !colour {
			return text
		}
		return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
	}
	for i, c := range r.Causes {
		if i > 0 {
			out.WriteString("\n")
		}
		for depth, step := range c.Chain {
			if depth > 0 {
				out.WriteString(paint(faint, strings.Repeat("   ", depth-1)+"└─ "))
			}
			if depth == len(c.Chain)-1 {
				step = paint(bold, step)
				if c.Namespace != "" && c.Namespace != "default" {
					step += paint(faint, " in "+c.Namespace)
				}
			}
			out.WriteString(step + "\n")
		}
		title := paint(red, "Cause:")
		if c.Confidence == "likely" {
			title = paint(yellow, "Likely cause:")
		}
		fmt.Fprintf(&out, "\n%s %s %s\n", title, c.Summary, paint(faint, "["+c.Rule+"]"))
		for _, line := range c.Evidence {
			fmt.Fprintf(&out, "  - %s\n", line)
		}
		fmt.Fprintf(&out, "\n%s %s\n", paint(bold, "Fix:"), c.advice)
		if c.command != "" {
			fmt.Fprintf(&out, "  %s\n", paint(green, c.command))
		}
	}
	if r.Healthy {
		out.WriteString("Nothing is stuck: all is healthy, or still starting.\n")
	} else if len(r.Causes) == 0 {
		out.WriteString("Could not tell.\n")
	}
	if len(r.Unread) > 0 {
		out.WriteString("\nNot known:\n")
	}
	for _, note := range r.Unread {
		fmt.Fprintf(&out, "  - %s\n", paint(faint, note))
	}
	return out.String()
}
