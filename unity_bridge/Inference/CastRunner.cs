using UnityEngine;
#if DUPLEX_INFERENCE_ENGINE
using Unity.InferenceEngine;
#else
using Unity.Sentis;
#endif

namespace Duplex
{
    /// <summary>Plays a cast without ML-Agents. Let NPCs observe, call <see cref="Decide"/>, read actions.</summary>
    [AddComponentMenu("Duplex/Cast Runner")]
    public sealed class CastRunner : MonoBehaviour
    {
        [Tooltip("The .onnx that duplex export wrote.")]
        public ModelAsset model;

        [Tooltip("The .json beside it.")]
        public TextAsset manifest;

        SentisNetwork network;
        Batch batch;

        // Made on first use, so that NPCs can join from their own Awake.
        Batch Batch
        {
            get
            {
                if (batch == null)
                {
                    var cast = Manifests.Load(manifest, this);
                    network = network ?? new SentisNetwork(model, cast);
                    batch = new Batch(cast, network);
                }
                return batch;
            }
        }

        /// <summary>Adds an NPC that follows a Personality component.</summary>
        public Npc Add(Personality personality) => Batch.Add(personality.Controls);

        /// <summary>Adds an NPC that is steered through its own <see cref="Npc.Controls"/>.</summary>
        public Npc Add() => Batch.Add();

        public void Remove(Npc npc) => batch?.Remove(npc);

        /// <summary>Decides for each NPC that has observed since its last decision, and returns how many.</summary>
        public int Decide() => Batch.Decide();

        void OnDestroy() => network?.Dispose();
    }
}
