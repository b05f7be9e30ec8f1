// Command lastcall is the operator's tool: it checks a cluster, plans and rehearses a
// drain, and reports on past ones. Installed as kubectl-lastcall, it is `kubectl lastcall`.
package main

import "github.com/lastcall/lastcall/internal/cli"

func main() { cli.Main() }
