using UnityEngine;

namespace Duplex
{
    /// <summary>Who an NPC is. Set it in the Inspector or through <see cref="Controls"/>, also during play.</summary>
    [AddComponentMenu("Duplex/Personality")]
    [DisallowMultipleComponent]
    public sealed class Personality : MonoBehaviour
    {
        [Tooltip("The .json that duplex export wrote beside the model.")]
        public TextAsset manifest;

        [SerializeField, HideInInspector]
        ControlSettings settings = new ControlSettings();

        Controls controls;

        public Controls Controls
        {
            get
            {
                var cast = Manifests.Load(manifest, this);
                if (controls?.Cast != cast || controls.Settings != settings)
                    controls = new Controls(cast, settings);
                return controls;
            }
        }

        /// <summary>Becomes one character. Unity events can call this.</summary>
        public void Play(string character) => Controls.Play(character);

        /// <summary>Keeps this share of the NPC's score, from 0 to 1. Unity events can call this.</summary>
        public void SetDifficulty(float difficulty) => Controls.Difficulty = difficulty;
    }
}
