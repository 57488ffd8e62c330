"""Compares the settings of a command with those of the run that it resumes, and merges them."""

from pathlib import Path
from typing import Any

from nmt.config.schema import Config
from nmt.errors import UserError
from nmt.model_dir import load_info
from nmt.run_dir import RunDir
from nmt.training.recipe import BUDGETS, SHAPE
from nmt.training.schedule import Schedule
from nmt.training.state import TrainState

FIXED = [*(("model", key) for key in SHAPE), ("train", "optimizer"), ("train", "freeze")]
STARTS = [("train", "init_from"), ("model", "init_embeddings")]  # the files that the first weights came from
NO_EFFECT = {"micro_batch_tokens", "compile", "log_every", "save_every", "save_interval", "keep_checkpoints"}
OFF_IF_ABSENT = "consistency", "noise", "sampled_softmax"  # older runs did not have these
NOT_COMPARED = {"init_from", "init_embeddings", "preset"}  # `keep_choices` checks files; a preset only names sizes

Changes = dict[str, tuple[Any, Any]]  # the old and the new value of some settings, by their dotted names


def _is_other_start(path: Path | None, first: Path | None) -> bool:
    """Tell whether a path names other weights than the run started from. If those are gone, they may have moved."""
    if path == first or not path:
        return False
    return not first or (first.exists() and path.resolve() not in {first, first / "model", first.parent})


def keep_choices(config: Config, saved: Config) -> Config:
    """Fill the unset settings of `config` from `saved`, and refuse a change to any that the weights depend on."""
    settings, before = config.model_dump(), saved.model_dump()
    before["train"] |= {key: before["train"][key] or 0 for key in OFF_IF_ABSENT}
    if before["decode"]["length_penalty"] is None and (stored := RunDir(config.run_dir).model).exists():
        before["decode"]["length_penalty"] = load_info(stored).length_penalty  # format 2 stored it only in the model
    if any(settings["train"][budget] for budget in BUDGETS):  # a new budget replaces the whole old one
        before["train"] |= {budget: settings["train"][budget] for budget in BUDGETS}
    settings["model"] |= config.model.expand_preset()
    for section in ("model", "train", "decode"):
        settings[section] = before[section] | {k: value for k, value in settings[section].items() if value is not None}
    settings["tokenizer"] = before["tokenizer"]
    if set(settings["train"]["freeze"] or ()) == set(before["train"]["freeze"] or ()):
        settings["train"]["freeze"] = before["train"]["freeze"]

    changed = [(section, key) for section, key in FIXED if settings[section][key] != before[section][key]]
    changed += [
        (section, key) for section, key in STARTS if _is_other_start(settings[section][key], before[section][key])
    ]
    if changed:
        section, key = changed[0]
        raise UserError(
            f"{config.run_dir} was trained with {section}.{key}: {before[section][key]}, "
            f"not {settings[section][key]}; set it back, or set another `run_dir`"
        )
    return Config.model_validate(settings)


def deciding_settings(config: Config) -> dict[str, Any]:
    """Return the settings that decide a run's result, by their dotted names. Those that are not set are left out."""
    sections = config.model_dump(mode="json", include={"tokenizer", "train", "decode"}, exclude_none=True)
    sections["model"] = config.model.expand_preset()
    return {"seed": config.seed, "data.train.weight": [corpus.weight for corpus in config.data.train]} | {
        f"{section}.{key}": value
        for section, settings in sections.items()
        for key, value in settings.items()
        if key not in NO_EFFECT | NOT_COMPARED
    }


def changed_settings(config: Config, saved: Config, state: TrainState) -> Changes:
    """Find the deciding settings in which a command differs from the run so far."""
    saved = saved.model_copy(update={"run_dir": config.run_dir})  # it may have been moved
    before = deciding_settings(keep_choices(saved, saved)) | (state.settings if state.finished else {})
    now = deciding_settings(keep_choices(config, saved))
    if state.finished:  # to leave a setting out asks for the recipe's choice, which this run did not get
        dropped = set(state.given) - set(deciding_settings(config))
        now = {key: value for key, value in now.items() if key not in dropped or key.startswith("decode.")}
    values = {key: (before.get(key, "unset"), now.get(key, "unset")) for key in before | now}
    return {key: (old, new) for key, (old, new) in values.items() if old != new}


def refuse_pointless_change(config: Config, changes: Changes, state: TrainState) -> None:
    """Refuse changed settings that come too late to have an effect, or a sweep would repeat its first run's score."""
    schedule = Schedule(config.train, state)
    trained = [key for key in changes if not key.startswith("decode.")]
    if trained and schedule.has_ended() and not schedule.has_more_budget():
        old, new = changes[trained[0]]
        raise UserError(
            f"{config.run_dir} is finished, and was trained with {trained[0]}: {old}, not {new}; "
            "set another `run_dir` for a new run, or raise the budget to continue this one"
        )
    if schedule.is_cut_too_short():
        key = next((key for key in changes if key.removeprefix("train.") in BUDGETS), "the budget")
        raise UserError(
            f"{config.run_dir} is at step {state.step:,}, after {state.epochs:.1f} epochs and {state.elapsed:,.0f} s, "
            f"so {key} leaves the learning rate no time to decay; raise it, or set another `run_dir`"
        )
