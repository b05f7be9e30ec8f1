// Command lastcall-controller drains the nodes whose agents have heard a notice. It knows no cloud.
package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/daemon"
	"github.com/lastcall/lastcall/internal/daemon/controller"
	"github.com/lastcall/lastcall/internal/daemon/machines"
	"github.com/lastcall/lastcall/internal/settings"
)

type program struct{ settings.Options }

func main() {
	cmd := &cobra.Command{
		Use:   "lastcall-controller",
		Short: "Drain the nodes whose agents have heard a notice",
	}
	p := &program{}
	p.Flags(cmd.Flags(), ":9465")
	p.Guard.Flags(cmd.Flags())
	settings.AgentArgsFlag(cmd.Flags())
	daemon.Main(cmd, &p.Options, p)
}

func (p *program) Check() error {
	if p.DryRun {
		return errors.New("a dry run needs no controller, as its agents record nothing: run lastcall-agent --dry-run alone")
	}
	return nil
}

func (p *program) Run(stop context.Context, d *daemon.Daemon, ready func()) error {
	if err := d.CheckPermissions(stop); err != nil {
		return err
	}
	ready()
	return controller.Run(stop, d, controller.Role{Lead: lead})
}

func lead(ctx context.Context, term controller.Term) {
	term.Config.Machines = machines.Unknown{}
	term.Start(ctx)
	<-ctx.Done()
}
