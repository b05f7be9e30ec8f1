package logind

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// files maps a host path to its text, or to "-> TARGET" for a link.
type files map[string]string

func mount(t *testing.T, content files) string {
	t.Helper()
	root := t.TempDir()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, folder := range Folders() {
		must(os.MkdirAll(filepath.Join(root, folder), 0o750))
	}
	for name, text := range content {
		name = filepath.Join(root, name)
		must(os.MkdirAll(filepath.Dir(name), 0o750))
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			must(os.Symlink(target, name))
		} else {
			must(os.WriteFile(name, []byte(text), 0o600))
		}
	}
	return root
}

func delay(value string) string { return "[Login]\nInhibitDelayMaxSec=" + value + "\n" }

func lock(who, what, mode string) string {
	return "# This is private data. Do not parse.\nWHAT=" + what + "\nMODE=" + mode + "\nUID=0\nPID=7\nWHO=" + who + "\nWHY=x\nFIFO=/run/systemd/inhibit/1.ref\n"
}

const (
	mainFile = "/etc/systemd/logind.conf"
	etc      = "/etc/systemd/logind.conf.d/"
	run      = "/run/systemd/logind.conf.d/"
	local    = "/usr/local/lib/systemd/logind.conf.d/"
	lib      = "/usr/lib/systemd/logind.conf.d/"
	kubelet  = etc + "99-kubelet.conf"
	upgrades = "unattended-upgrades-logind-maxdelay.conf"
)

func TestWhichSettingWins(t *testing.T) {
	for name, c := range map[string]struct {
		files   files
		seconds int64
		file    string
	}{
		"none":                          {files{mainFile: "[Login]\n#InhibitDelayMaxSec=9\n"}, 5, ""},
		"the main file":                 {files{mainFile: delay("9")}, 9, mainFile},
		"the vendor's main file":        {files{"/usr/lib/systemd/logind.conf": delay("9")}, 9, "/usr/lib/systemd/logind.conf"},
		"only one main file is read":    {files{mainFile: "", "/usr/lib/systemd/logind.conf": delay("9")}, 5, ""},
		"any drop-in beats it":          {files{mainFile: delay("9"), lib + "0.conf": delay("7")}, 7, lib + "0.conf"},
		"a package caps kubelet":        {files{kubelet: delay("120"), lib + upgrades: delay("30")}, 30, lib + upgrades},
		"a later name lifts the cap":    {files{etc + "zz.conf": delay("120"), lib + upgrades: delay("30")}, 120, etc + "zz.conf"},
		"a mask lifts the cap":          {files{kubelet: delay("120"), lib + upgrades: delay("30"), etc + upgrades: "-> /dev/null"}, 120, kubelet},
		"equal names go by folder":      {files{run + "a.conf": delay("1"), local + "a.conf": delay("2"), lib + "a.conf": delay("3")}, 1, run + "a.conf"},
		"other names are not read":      {files{etc + "a.conf.bak": delay("1"), etc + ".a.conf": delay("2")}, 5, ""},
		"other sections are not read":   {files{mainFile: "InhibitDelayMaxSec=1\n[login]\nInhibitDelayMaxSec=2\n"}, 5, ""},
		"a bad value is ignored":        {files{mainFile: delay("8") + delay("9") + delay(""), kubelet: delay("60 # a minute")}, 9, mainFile},
		"as an editor saved it":         {files{mainFile: "\ufeff[Login]\r\n InhibitDelayMaxSec = 1min \\\r\n; note\r\n 30s"}, 90, mainFile},
		"links stay on the host":        {files{kubelet: "-> /usr/share/a", "/usr/share/a": "-> b", "/usr/share/b": delay("40")}, 40, kubelet},
		"a linked folder":               {files{strings.TrimSuffix(etc, "/"): "-> /usr/share/d", "/usr/share/d/a.conf": delay("40")}, 40, etc + "a.conf"},
		"an overridden file is no loss": {files{mainFile: "-> /etc/static/logind.conf", kubelet: delay("60")}, 60, kubelet},
	} {
		if got, want := Read(mount(t, c.files)), (State{Known: true, DelayMaxSeconds: c.seconds, DelayMaxFile: c.file}); got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestTimeSpans(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "30": 30, "30s": 30, "1m30s": 90, "2 min 5": 125, "1.5h": 5400, ".5min": 30, "2999ms": 2, "4.1min": 246, "infinity": Infinity, "999y": Infinity,
	} {
		if got, ok := timeSpan(text); !ok || got != want {
			t.Errorf("%q: got %d, %t; want %d", text, got, ok, want)
		}
	}
	for _, text := range []string{"", "-1", "s", "5 mins", `"30"`, "30S", "3."} {
		if got, ok := timeSpan(text); ok {
			t.Errorf("%q was read as %d", text, got)
		}
	}
}

func TestOnlyKubeletsDelayLockOnShutdownCounts(t *testing.T) {
	for record, want := range map[string]bool{
		lock("kubelet", "shutdown", "delay"):                      true,
		lock(`"kubelet"`, "shutdown:sleep", "delay"):              true,
		lock("kubelet", "sleep", "delay"):                         false,
		lock("kubelet", "shutdown", "block"):                      false,
		lock("Unattended Upgrades Shutdown", "shutdown", "delay"): false,
	} {
		got := Read(mount(t, files{
			inhibitFolder + "/1": lock("NetworkManager", "sleep", "delay"), inhibitFolder + "/1.ref": "", inhibitFolder + "/2": record,
		}))
		if !got.Known || got.KubeletLock != want {
			t.Errorf("got %+v for\n%s", got, record)
		}
	}
}

func TestWhatCannotBeReadIsUnknown(t *testing.T) {
	roots := map[string]string{
		inhibitFolder + "/1: unknown format":       mount(t, files{inhibitFolder + "/1": `{"who":"kubelet"}`}),
		inhibitFolder + "/1: not a plain file":     mount(t, files{inhibitFolder + "/1/x": ""}),
		mainFile + ": cannot follow the link":      mount(t, files{mainFile: "-> /etc/static/logind.conf"}),
		kubelet + ": cannot follow the link":       mount(t, files{kubelet: "-> 99-kubelet.conf"}),
		kubelet + ": a section header":             mount(t, files{kubelet: "[Login\n"}),
		kubelet + ": not a plain file of at most ": mount(t, files{kubelet: strings.Repeat("#", maxFileSize+1)}),
	}
	for _, folder := range Folders() {
		root := mount(t, nil)
		if err := os.Remove(filepath.Join(root, folder)); err != nil {
			t.Fatal(err)
		}
		roots[folder+": no such file"] = root
	}
	for reason, root := range roots {
		if got := Read(root); !strings.HasPrefix(got.Reason, reason) || got != (State{Reason: got.Reason}) {
			t.Errorf("got %+v, want only the reason %q", got, reason)
		}
	}
}

func TestTheStoredForm(t *testing.T) {
	got, err := json.Marshal(Read(mount(t, files{kubelet: delay("24"), inhibitFolder + "/1": lock("kubelet", "shutdown", "delay")})))
	if want := `{"known":true,"kubeletLock":true,"delayMaxSeconds":24,"delayMaxFile":"` + kubelet + `"}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
