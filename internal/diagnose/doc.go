// Package diagnose turns a snapshot into findings, root cause first. It does no I/O.
//
// A check declares the parts of the snapshot that it needs. If one was not read, the check raises nothing and closes
// nothing, and ReadFailed names the read. A check says only how certain its fault is. The severity follows from that
// and from the progress of the groups that it affects: see severity.go.
//
// # IAM
//
// Checks ask SimulatePrincipalPolicy about actions, with the context of the real call, and never go by a policy's name.
// What is refused on * is asked again on real resources, and without the boundary if that refused it.
//
// The VPC CNI and Karpenter's controller may have roles of their own, whose trust is held against Pod Identity or the
// cluster's OIDC issuer. The CNI's is named by an association, the add-on or its service account. Karpenter's is named
// by the one association whose service account's name ends in karpenter or, with a cluster read, by that account.
//
// # Refused calls
//
// Many refusals are routine, and give no error:
//
//   - a refused create, if the cluster or group exists now;
//   - throttling, a busy resource, a dry run, and an update that changes nothing that nodes depend on;
//   - a launch whose tag names no EKS cluster, as those of kOps, OpenShift and Cluster API do;
//   - a role that EKS cannot see yet, one try of a fleet, or a want of capacity, if a retry or a launch succeeds within
//     three minutes.
//
// # Fixes
//
// No fix gives trust or a policy to a role that plainly belongs to something else. A boundary or a Deny gets advice and
// no command. A network fix puts back the way out that the VPC's other private subnets have, and adds endpoints where
// none shows. It builds a gateway only in place of one that is gone or misplaced, and leaves public addresses and a
// closed security group's way to the internet as advice. Build a fix with finding.Fix, which quotes.
//
// # Adding a read
//
// A check that needs something new from AWS also takes these, under internal/:
//
//   - snapshot: the Part and its fields. List the fields in this package's parts_test.go.
//   - collect: a reader, and its IAM actions in reads/reads.go. The function's role follows from those.
//   - cli/capture: the fields' way back into an account file. A field that holds only AWS's own words goes in
//     anonymize.go too.
//   - fakeaws, if it cannot answer the call yet: the data in package account, the action and its answer, a line in
//     shapes_test.go, and one in mount.go if moto lacks the call. Add the key to docs/account-files.md.
//   - testkit/safety/scenery_test.go, if no write depends on the read, so that the simulation may reuse its answer.
//
// The tests diagnose every case again without each of its parts. They fail if that changes the verdict of a check that
// has the part in neither Needs nor Uses, or if no case shows that a part in Needs is needed. To deny every read of
// every case in turn, and not a sample:
//
//	go test ./internal/testkit/cases -run Denied -every 1
package diagnose
