"""The table from the keys of PyMARL, PyMARL2 and EPyMARL to ours. A key that is nowhere here can't be honoured."""

from typing import Any

RENAMED = {
    "t_max": "steps",
    "gamma": "discount",
    "temp": "beta",
    "lr": "learning_rate",
    "critic_lr": "critic_rate",
    "optimizer": "optimiser",
    "grad_norm_clip": "grad_clip",
    "batch_size": "batch_episodes",
    "batch_size_run": "envs",
    "buffer_size": "buffer_episodes",
    "epsilon_finish": "epsilon_end",
    "epsilon_anneal_time": "epsilon_steps",
    "test_interval": "test_every",
    "test_nepisode": "test_episodes",
    "rnn_hidden_dim": "hidden_size",
    "hidden_dim": "hidden_size",
    "obs_last_action": "previous_action",
    "obs_agent_id": "agent_id",
    "mixing_embed_dim": "mixer_embedding",
    "hypernet_embed": "hypernet_width",
    "num_kernel": "mixer_heads",
    "entropy_coef": "entropy_bonus",
    "entropy": "entropy_bonus",
    "eps_clip": "clip",
    "mini_epochs": "epochs",
    "gae_lambda": "td_lambda",
    "use_value_norm": "normalise_values",
    "use_tensorboard": "tensorboard",
    "use_wandb": "wandb",
}

# For each value that we can honour, the settings that it stands for.
BY_VALUE: dict[str, dict[Any, dict[str, Any]]] = {
    "use_cuda": {True: {}, False: {"device": "cpu"}},
    "runner": {"episode": {}, "parallel": {}},
    "mac": {"basic_mac": {}, "n_mac": {}, "non_shared_mac": {"share_parameters": False}},
    "use_rnn": {True: {"agent": "gru"}, False: {"agent": "mlp"}},
    "agent": {"rnn": {}, "n_rnn": {}, "rnn_ns": {"share_parameters": False}},
}

# These values ask for a default, so they need only take back what an earlier layer has set: (setting, from, to).
TAKE_BACK: dict[tuple[str, Any], tuple[str, Any, Any]] = {
    ("use_cuda", True): ("device", "cpu", "auto"),
    ("mac", "basic_mac"): ("share_parameters", False, True),
    ("test_greedy", True): ("sampled_evaluation", True, False),
    **{("critic_type", critic): ("share_critic", False, True) for critic in ("ac_critic", "cv_critic")},
}

_TARGETS = "target_every", "target_share", "critic_target_every"
# The settings by which a later layer overrides each key. `batch_size_run` has none, since it also sets a rate.
OVERRIDDEN_BY: dict[str, tuple[str, ...]] = {
    **{theirs: (ours,) for theirs, ours in RENAMED.items() if theirs != "batch_size_run"},
    **dict.fromkeys(["target_update_interval", "target_update_interval_or_tau"], _TARGETS),
    "env_args.map_name": ("map",),
    "env_args.key": ("env",),
    "obs_individual_obs": ("agent_specific_state",),
}

# emix always behaves as it would with this value.
ONLY = {
    **dict.fromkeys(["double_q", "common_reward", "add_value_last_step", "abs"], True),
    **dict.fromkeys(["is_minus_one", "weighted_head", "is_adv_attention", "is_stop_gradient"], True),
    **dict.fromkeys(["q_lambda", "use_per", "use_layer_norm", "use_orthogonal", "evaluate"], False),
    **dict.fromkeys(["save_replay", "render"], False),
    **{"optim_alpha": 0.99, "optim_eps": 1e-5, "weight_decay": 0, "evaluation_epsilon": 0},
    **{"adv_hypernet_layers": 2, "checkpoint_path": "", "run": "default"},
    **{"critic_q_fn": "coma", "critic_baseline_fn": "coma", "critic_train_mode": "seq", "critic_train_reps": 1},
    **{f"env_args.{key}": False for key in ("continuing_episode", "heuristic_ai", "heuristic_rest", "debug")},
    **{"env_args.obs_starcraft": True, "env_args.fully_observable": False, "env_args.kill_unit_step_mul": 2},
    "env_args.pretrained_wrapper": None,
}

REMEDIES = {
    "checkpoint_path": "use 'emix import', then --init",
    "evaluate": "use 'emix evaluate'",
    **dict.fromkeys(["save_replay", "render"], "use 'emix replay' on the checkpoint"),
}

# They belong to a feature that is kept off, or nothing reads them there either.
NO_EFFECT = {
    *("label", "repeat_id", "hypergroup", "unique_token", "load_step"),
    *("per_alpha", "per_beta", "return_priority", "gain", "save_probs"),
    *(f"env_args.{key}" for key in ("replay_dir", "replay_prefix", "num_fov_actions", "change_fov_with_move")),
}

# They concern what is logged and kept, not what is learned. emix has one way to do each, and says which.
OUR_WAY = {
    **dict.fromkeys(["log_interval", "runner_log_interval", "learner_log_interval"], "emix logs at each evaluation"),
    **dict.fromkeys(["save_model", "save_model_interval"], "emix always keeps the last and the best checkpoint only"),
    "wandb_save_model": "checkpoints stay in the run's folder",
    "local_results_path": "the run goes to --out, or else under runs/",
    "buffer_cpu_only": "the replay store is on the GPU whenever it fits",
}

# Whether each value belongs to a method that learns a policy, rather than action values.
IS_OF_A_POLICY = {
    "action_selector": {"epsilon_greedy": False, "multinomial": True, "soft_policies": True},
    "agent_output_type": {"q": False, "pi_logits": True},
}

METHOD_KEYS = "name", "learner", "mixer", "critic_type"
# These depend on the method or on other keys. `pymarl.py` works them out.
DERIVED = {
    *(*METHOD_KEYS, "target_update_interval", "target_update_interval_or_tau"),
    *("q_nstep", "standardise_returns", "adv_hypernet_embed", "reward_scalarisation"),
    *("test_greedy", "obs_individual_obs"),
    *("env_args.map_name", "env_args.key", "env_args.time_limit", "env_args.seed"),
    *("env_args.capability_config", "env_args.obs_own_pos", "env_args.min_attack_range"),
}
# Values of `env`, which names a module for us and a kind of task for them.
OUTSIDE_KINDS = "gymma", "smaclite"
KINDS_OF_TASK = "sc2", "sc2v2", "sc2wrapped", *OUTSIDE_KINDS

_PPO_LEARNERS = "ppo_learner", "actor_critic_learner"
# By the learner, and its mixer or critic.
METHODS: dict[tuple[str, str | None], str] = {
    **{(learner, mixer): mixer or "iql" for learner in ("q_learner", "nq_learner") for mixer in ("qmix", "vdn", None)},
    ("dmaq_qatten_learner", "dmaq"): "qplex",
    **{("coma_learner", critic): "coma" for critic in (None, "coma_critic")},
    **{(learner, critic): "ippo" for learner in _PPO_LEARNERS for critic in (None, "ac_critic", "ac_critic_ns")},
    **{(learner, critic): "mappo" for learner in _PPO_LEARNERS for critic in ("cv_critic", "cv_critic_ns")},
}

# What their code does with no key to say so.
IMPLIED_BY_LEARNER: dict[str, dict[str, Any]] = {
    "dmaq_qatten_learner": {"optimiser": "adam"},
    # In PPO's first pass the ratio of probabilities is 1, so its gradient is A2C's.
    "actor_critic_learner": {"epochs": 1},
}
# EPyMARL stores an episode that is cut short as one that has ended, and its Q-learners believe that.
IMPLIED_BY_EPYMARLS_RUNNER = {"time_limit": "terminal"}
IMPLIED_BY_GYMMA = {"ignore_state": True}
IMPLIED_BY_EPYMARL = {"optimiser": "adam"}
IMPLIED_BY_EPYMARL_PPO = dict.fromkeys(["clip_values", "standardise_advantages", "death_masks"], False)
# Its PPO and A2C never read that flag. They add the last value to a batch's longest episodes, on SMAC too.
IMPLIED_BY_EPYMARLS_RETURNS = {"time_limit": "bootstrap"}
# Its critic has no rate or width of its own.
EPYMARLS_CRITIC_FOLLOWS = {"critic_rate": "learning_rate", "critic_width": "hidden_size"}
MARKS_OF_EPYMARL = {"target_update_interval_or_tau", "standardise_returns"}
# A file with one of these is a whole config. It starts from the paper preset, which has PyMARL's defaults.
MARKS_OF_A_CONFIG = {"name", "learner", "runner", "mac", "action_selector"}

ALL_KEYS = {*RENAMED, *BY_VALUE, *ONLY, *NO_EFFECT, *OUR_WAY, *IS_OF_A_POLICY, *DERIVED}


def our_name(key: str) -> str:
    return RENAMED.get(key, key)
