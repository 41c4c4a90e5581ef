//! Events: those that a call waits for, sets or asks the times of.

use cltap_api::names::describe_status;

use super::Ground;
use super::prelude::*;

pub const OF_EVENTS: Conditions = Conditions {
    applies_to: |function| function.takes(Kind::Event) || function.name == "clEnqueueMarker",
    checks: &[awaited, marker, user_event, callback_type, times],
};

fn awaited(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let Some(param) = refused.call.function.wait_list else { return Some(()) };
    let events = refused.view.model.frame().objects(param).filter_map(|id| refused.get(id));
    let failure = |event: &Object| event.event()?.status.filter(|&status| status < 0);
    if let Some((event, status)) = events.filter_map(|event| Some((event, failure(event)?))).next()
    {
        let text =
            format!("{} in its wait list has ended with {}", event.id, describe_status(status));
        let reason =
            audit.suspect(Ground::Circumstance, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, text);
        reason.call(event.created, format!("{} was made", event.id));
    }
    Some(())
}

fn marker(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    if refused.name() == "clEnqueueMarker" && refused.lacks_output("event")? {
        audit.rule(CL_INVALID_VALUE, "event is null");
    }
    Some(())
}

fn is_user_event(event: &Object) -> Option<bool> {
    Some(event.created?.function.name == "clCreateUserEvent")
}

fn user_event(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let Some(status) = refused.number("execution_status").map(|status| status as i32) else {
        return Some(());
    };
    if status > CL_COMPLETE {
        let text = format!(
            "execution_status is {}, and must be CL_COMPLETE or negative",
            describe_status(status)
        );
        audit.rule(CL_INVALID_VALUE, text);
    }
    let event = refused.object("event")?;
    if !is_user_event(event)? {
        audit.rule(
            CL_INVALID_EVENT,
            format!("{} is a command's event, and no user event", event.id),
        );
        return Some(());
    }
    audit.suspect(
        Ground::Rule,
        CL_INVALID_OPERATION,
        format!("the status of {} has been set before", event.id),
    );
    Some(())
}

fn callback_type(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let status = refused.number("command_exec_callback_type").unwrap_or(0) as i32;
    if ![CL_SUBMITTED, CL_RUNNING, CL_COMPLETE].contains(&status) {
        let text = format!("there are no callbacks for {}", describe_status(status));
        audit.rule(CL_INVALID_VALUE, text + ", only for CL_SUBMITTED, CL_RUNNING and CL_COMPLETE");
    }
    Some(())
}

fn times(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    const ERROR: i32 = CL_PROFILING_INFO_NOT_AVAILABLE;
    if refused.name() != "clGetEventProfilingInfo" {
        return Some(());
    }
    let event = refused.object("event")?;
    let id = event.id;
    if is_user_event(event)? {
        audit.rule(ERROR, format!("{id} is a user event, which has no times"));
        return Some(());
    }
    let queue = refused.get(event.parent?)?;
    if queue.queue()?.lacks_profiling {
        let text =
            format!("{id} is of {}, which was made without CL_QUEUE_PROFILING_ENABLE", queue.id);
        audit.rule(ERROR, text).call(queue.created, format!("{} was made", queue.id));
    } else if refused.view.model.command_of(id).is_some() {
        let text = format!(
            "{id} has times only once it is complete, and the program has not waited for that"
        );
        audit.suspect(Ground::Rule, ERROR, text);
    }
    Some(())
}
