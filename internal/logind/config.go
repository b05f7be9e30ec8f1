package logind

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// defaultDelayMax is InhibitDelayMaxSec where no file sets it.
const defaultDelayMax = 5

// searchPath is where systemd looks for configuration, strongest first.
var searchPath = []string{"/etc/systemd", "/run/systemd", "/usr/local/lib/systemd", "/usr/lib/systemd"}

// delayMax returns InhibitDelayMaxSec and the file that sets it.
func (h host) delayMax() (seconds int64, file string, err error) {
	files, err := h.configFiles()
	if err != nil {
		return 0, "", err
	}
	// The last setting wins, so an unreadable file matters only if it comes after that.
	for _, name := range slices.Backward(files) {
		text, err := h.read(name)
		if err != nil {
			return 0, "", err
		}
		seconds, found, err := setting(text)
		if err != nil {
			return 0, "", fmt.Errorf("%s: %w", name, err)
		}
		if found {
			return seconds, name, nil
		}
	}
	return defaultDelayMax, "", nil
}

// configFiles lists files in the order that logind reads them: the first logind.conf on
// the search path, then all drop-ins by name alone. A folder's strength counts only between
// equal names, which is how a package's "unattended-upgrades-…" beats "99-kubelet.conf".
func (h host) configFiles() ([]string, error) {
	var files []string
	dropIns := map[string]string{}
	for _, folder := range slices.Backward(searchPath) {
		if _, err := h.resolve(folder + "/logind.conf"); !errors.Is(err, fs.ErrNotExist) {
			files = []string{folder + "/logind.conf"}
		}
		entries, err := h.list(folder + "/logind.conf.d")
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if name := entry.Name(); strings.HasSuffix(name, ".conf") && !strings.HasPrefix(name, ".") {
				dropIns[name] = folder + "/logind.conf.d/" + name
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(dropIns)) {
		files = append(files, dropIns[name])
	}
	return files, nil
}

// setting returns the last valid InhibitDelayMaxSec in a file's [Login] section.
func setting(text string) (seconds int64, found bool, err error) {
	var section, continued string
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff") + "\n\n") {
		if start := strings.TrimSpace(line); strings.HasPrefix(start, "#") || strings.HasPrefix(start, ";") {
			continue
		}
		line = continued + strings.TrimRight(line, "\r\n")
		if head, ok := strings.CutSuffix(line, `\`); ok {
			continued = head + " "
			continue
		}
		line, continued = strings.TrimSpace(line), ""
		if strings.HasPrefix(line, "[") {
			if !strings.HasSuffix(line, "]") {
				return 0, false, errors.New("a section header is not closed")
			}
			section = line
		}
		key, value, _ := strings.Cut(line, "=")
		if section == "[Login]" && strings.TrimSpace(key) == "InhibitDelayMaxSec" {
			if span, ok := timeSpan(strings.TrimSpace(value)); ok { // logind ignores a bad value
				seconds, found = span, true
			}
		}
	}
	return seconds, found, nil
}

var (
	spanTerm = regexp.MustCompile(`^\+?(\d*\.?\d+)\s*([a-zA-Zµμ]*)\s*`)
	// unitSeconds holds the units of systemd.time(7).
	unitSeconds = map[string]float64{
		"usec": 1e-6, "us": 1e-6, "\u00b5s": 1e-6, "\u03bcs": 1e-6, "msec": 1e-3, "ms": 1e-3,
		"seconds": 1, "second": 1, "sec": 1, "s": 1, "": 1,
		"minutes": 60, "minute": 60, "min": 60, "m": 60,
		"hours": 3600, "hour": 3600, "hr": 3600, "h": 3600,
		"days": 86400, "day": 86400, "d": 86400,
		"weeks": 604800, "week": 604800, "w": 604800,
		"months": 2629800, "month": 2629800, "M": 2629800,
		"years": 31557600, "year": 31557600, "y": 31557600,
	}
)

// timeSpan reads a span such as "90" or "1min 30s" as whole seconds.
func timeSpan(text string) (seconds int64, ok bool) {
	if text == "infinity" {
		return Infinity, true
	}
	var total float64
	for ok = text != ""; text != ""; {
		term := spanTerm.FindStringSubmatch(text)
		if term == nil {
			return 0, false
		}
		number, err := strconv.ParseFloat(term[1], 64)
		unit, known := unitSeconds[term[2]]
		if err != nil || !known {
			return 0, false
		}
		total += number * unit
		text = text[len(term[0]):]
	}
	// Half a microsecond, below systemd's precision, absorbs the float's error.
	return int64(min(total+5e-7, Infinity)), ok
}
