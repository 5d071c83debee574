//! Follows the supervisor's orders, from the first accept to the end of the drain.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Fuse, FusedFuture, FutureExt};
use tokio_util::sync::CancellationToken;
use tracing::{error, info};

use super::reload::reload;
use crate::admin::AdminListener;
use crate::config::Source;
use crate::process::Server;
use crate::process::supervisor::{Order, Orders, Supervisor};

/// Returns the exit status.
pub async fn serve(
    source: &Source,
    server: &Server,
    admin: AdminListener,
    supervisor: &Supervisor,
    mut orders: Orders,
) -> u8 {
    let stopping = CancellationToken::new();
    let (mut reloading, mut draining) = (pin!(Fuse::terminated()), pin!(Fuse::terminated()));
    let mut begin_drain = None;
    let status = loop {
        // A reload that is being applied ends first, or it would bind ports behind the drain.
        if let Some(delay) = begin_drain.take_if(|_| reloading.is_terminated()) {
            info!(sessions = server.session_count(), "draining");
            draining.set(server.drain_after(delay).fuse());
        }
        let order = tokio::select! {
            biased;
            outcome = &mut reloading => {
                supervisor.report_reload(outcome);
                continue;
            }
            () = &mut draining => break 0,
            order = orders.next() => order,
        };
        let mut drain_after = |delay| {
            if !stopping.is_cancelled() {
                stopping.cancel();
                begin_drain = Some(delay);
            }
        };
        match order {
            Some((Order::Reload, _)) => reloading.set(reload(source, server, &stopping).fuse()),
            Some((Order::SendListeners, socket)) => socket.into_iter().for_each(|it| server.send_listeners(it.into())),
            Some((Order::Replaced { pid }, _)) => {
                server.leave_listeners();
                admin.hand_over();
                info!(pid, "upgraded");
                // The new process is ready on the same ports, so balancers have nothing to notice.
                drain_after(Duration::ZERO);
            }
            Some((Order::UpgradeFailed { detail }, _)) => error!(detail, "upgrade failed"),
            Some((Order::Drain, _)) => drain_after(server.config().drain.delay),
            Some((Order::Cut, _)) => break 0,
            None => {
                error!(detail = "this process ends too, so that kafgate can be started again", "main process is gone");
                break 1;
            }
        }
    };
    admin.finish().await;
    server.shared().audit.finish(server.session_count());
    info!(sessions_cut = server.session_count() + server.cut_at_deadline(), "stopped");
    status
}
